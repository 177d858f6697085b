// expect: use-after-free
// The parent assumes that a new thread finishes during a short sleep.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void* run_task(void* task) {
  return (void*)(long)**(int* volatile*)task;  // used
}

int main(void) {
  int** task = malloc(sizeof *task);  // allocated
  *task = calloc(1, sizeof(int));
  pthread_t worker;
  pthread_create(&worker, NULL, run_task, task);
#ifdef FIXED
  pthread_join(worker, NULL);
  free(task);
#else
  usleep(5000);
  free(task);  // freed
  pthread_join(worker, NULL);
#endif
}
