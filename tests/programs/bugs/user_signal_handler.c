// expect: use-after-free
// modes: no-guards run exact
// The program's own handler must never see a fault that whofreed caused.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void exit_on_signal(int signal_number) { _exit(signal_number); }

int main(void) {
  signal(SIGSEGV, exit_on_signal);
  signal(SIGBUS, exit_on_signal);
  int** volatile slot = malloc(sizeof(int*));  // allocated
  *slot = calloc(1, sizeof(int));
#ifndef FIXED
  free(slot);  // freed
#endif
  printf("%d\n", **slot);  // used
#ifdef FIXED
  free(slot);
#endif
}
