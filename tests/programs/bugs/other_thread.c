// expect: use-after-free
// modes: run exact
// The reader blocks every signal, as library threads often do.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void* print_value(void* value) {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, NULL);
  printf("%d\n", *(int*)value);  // used
  return NULL;
}

int main(void) {
  int* volatile value = malloc(sizeof(int));  // allocated
  *value = 7;
#ifndef FIXED
  free(value);  // freed
#endif
  pthread_t thread;
  pthread_create(&thread, NULL, print_value, value);
  pthread_join(thread, NULL);
#ifdef FIXED
  free(value);
#endif
}
