// Forks while another thread reuses large blocks, and after it has excluded a page of small blocks from its
// children.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool is_done;

static void reuse_large_blocks(void) {
  for (int i = 0; i < 30; ++i) {
    void* volatile block = malloc(70000);
    free(block);
  }
}

static void* reuse_until_done(void* unused) {
  while (!is_done) reuse_large_blocks();
  return NULL;
}

static int run_child(void (*function)(void)) {
  int status = -1;
  if (fork() == 0) {
    alarm(20);
    if (function != NULL) function();
    _exit(0);
  }
  wait(&status);
  return status;
}

int main(void) {
  pthread_t thread;
  int combined_status = 0;
  pthread_create(&thread, NULL, reuse_until_done, NULL);
  for (int i = 0; i < 40; ++i) combined_status |= run_child(reuse_large_blocks);
  is_done = 1;
  pthread_join(thread, NULL);

  static char* volatile blocks[300];
  for (int i = 0; i < 300; ++i) blocks[i] = malloc(200);
  free(blocks[249]);
  free(blocks[251]);
  madvise((void*)((uintptr_t)blocks[250] & ~(uintptr_t)4095), 4096, MADV_DONTFORK);
  printf("%d %d\n", combined_status, run_child(NULL));
}
