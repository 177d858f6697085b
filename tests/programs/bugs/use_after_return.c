// expect: use-after-return
// modes: exact
// signal: SIGSEGV
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

struct task {
  const char* name;
};

static sem_t start_semaphore;
static pthread_t worker;

static void* run_task(void* pointer) {
  sem_wait(&start_semaphore);
  const volatile struct task* task = pointer;
  printf("%c\n", task->name[0]);  // used
  return (void*)task->name;
}

__attribute__((noinline)) static void start_worker(void) {
#ifdef FIXED
  static
#endif
      struct task task = {"copy"};
  pthread_create(&worker, NULL, run_task, &task);  // freed
  __asm__ volatile("");
}

__attribute__((noinline)) static void overwrite_stack(void) {
  volatile long words[64];
  for (int i = 0; i < 64; ++i) words[i] = 8;
  sem_post(&start_semaphore);
  pthread_join(worker, NULL);
  words[0] = 0;
}

int main(void) {
  sem_init(&start_semaphore, 0, 0);
  start_worker();
  overwrite_stack();
}
