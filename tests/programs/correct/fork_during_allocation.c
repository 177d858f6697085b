// Forks while other threads allocate, and starts many short threads.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int should_stop;

static void* allocate_repeatedly(void* single_iteration) {
  for (size_t size = 1; !should_stop; size = size * 7 % 300007) {
    void* volatile block = malloc(size % 3 == 0 ? size : size % 500);
    free(block);
    if (single_iteration != NULL) break;
  }
  return NULL;
}

int main(void) {
  pthread_t background_threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&background_threads[i], NULL, allocate_repeatedly, NULL);
  int failure_count = 0;
  for (int i = 0; i < 20; ++i) {
    pthread_t short_lived_thread;
    pthread_create(&short_lived_thread, NULL, allocate_repeatedly, &short_lived_thread);
    pthread_join(short_lived_thread, NULL);
    if (fork() == 0) {
      allocate_repeatedly(&short_lived_thread);
      _exit(0);
    }
    int status = 0;
    wait(&status);
    failure_count += status != 0;
  }
  should_stop = 1;
  for (int i = 0; i < 2; ++i) pthread_join(background_threads[i], NULL);
  printf("%d\n", failure_count);
}
