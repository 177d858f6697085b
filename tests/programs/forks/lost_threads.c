// Uses threads in a child process. They were started before the fork, or with -DFIXED after it.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPoolSize = 4, kStackBytes = 16 << 20 };

static pthread_t pool[kPoolSize];
static pthread_barrier_t started;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t result_mutex = PTHREAD_MUTEX_INITIALIZER;
static int has_result;

static void* run_worker(void* holds_mutex) {
  if (holds_mutex) pthread_mutex_lock(&mutex);
  pthread_barrier_wait(&started);
#ifndef FIXED
  pause();
#endif
  if (holds_mutex) pthread_mutex_unlock(&mutex);
  pthread_mutex_lock(&result_mutex);
  has_result = 1;
  pthread_cond_signal(&finished);
  pthread_mutex_unlock(&result_mutex);
  return NULL;
}

static void run_parallel_region(void) {
#pragma omp parallel num_threads(2)
  usleep(1);
}

static void start_threads(const char* scenario) {
  if (strcmp(scenario, "openmp") == 0) return run_parallel_region();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_barrier_init(&started, NULL, kPoolSize + 1);
  for (int i = 0; i < kPoolSize; ++i) pthread_create(&pool[i], &attributes, run_worker, i == 1 ? pool : NULL);
  pthread_barrier_wait(&started);
}

static void use_threads(const char* scenario) {
  if (strcmp(scenario, "openmp") == 0) run_parallel_region();
  if (strcmp(scenario, "mutex") == 0) pthread_mutex_lock(&mutex);
  if (strcmp(scenario, "null") == 0) *(volatile int*)NULL = 1;
  if (strcmp(scenario, "join") == 0) {
    for (int i = 0; i < kPoolSize; ++i) pthread_join(pool[i], NULL);
  }
  if (strcmp(scenario, "condition") == 0) {
    pthread_mutex_lock(&result_mutex);
    while (!has_result) pthread_cond_wait(&finished, &result_mutex);
  }
}

int main(int argument_count, char** arguments) {
#ifndef FIXED
  start_threads(arguments[1]);  // allocated
#endif
  if (fork() == 0) {  // culprit
#ifdef FIXED
    start_threads(arguments[1]);
#endif
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    use_threads(arguments[1]);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  return status != 0;
}
