// Forks while other threads allocate and hold locks.
#define _GNU_SOURCE
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "scenario.h"

enum { FORK_COUNT = 30 };
static pthread_mutex_t library_mutex = PTHREAD_MUTEX_INITIALIZER;

// A large block needs one of the allocator's locks.
static void allocate_large_block(void) {
  void* volatile block = malloc(200000);
  free(block);
}

static void lock_library(void) {
  pthread_mutex_lock(&library_mutex);
  allocate_large_block();
}
static void unlock_library(void) { pthread_mutex_unlock(&library_mutex); }

// This precedes every constructor and allocation.
static void register_handlers(void) { pthread_atfork(lock_library, unlock_library, unlock_library); }
[[gnu::used, gnu::section(".preinit_array")]] static void (*const preinit_entry)(void) = register_handlers;

static void* use_library(void* unused) {
  for (;; usleep(20)) {
    lock_library();
    unlock_library();
  }
}

static void* flush_streams(void* unused) {
  for (;; sched_yield()) fflush(NULL);
}

static ssize_t read_cookie(void* cookie, char* buffer, size_t size) {
  usleep(100);
  allocate_large_block();
  return 0;
}

static void* read_stream(void* unused) {
  for (FILE* stream = fopencookie(NULL, "r", (cookie_io_functions_t){.read = read_cookie});; usleep(20)) {
    fgetc(stream);
    clearerr(stream);
  }
}

static int run_child(void* unused) {
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  _exit(0);
}

static void fork_repeatedly(pid_t (*create_child)(void)) {
  void* (*const routines[])(void*) = {use_library, flush_streams, read_stream};
  pthread_t thread;
  for (int i = 0; i < 3; ++i) pthread_create(&thread, NULL, routines[i], NULL);
  int success_count = 0;
  for (int i = 0; i < FORK_COUNT; ++i) {
    const pid_t pid = create_child();
    if (pid == 0) run_child(NULL);
    success_count += wait_for_status(pid) == 0;
  }
  PRINT_LINE("%d", success_count);
  _exit(0);
}

static pid_t call_forkpty(void) { return forkpty(&(int){0}, NULL, NULL, NULL); }
static pid_t call_clone_system_call(void) { return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }
static pid_t call_clone(void) {
  static char stack[1 << 18];
  return clone(run_child, stack + sizeof stack, SIGCHLD, NULL);
}

static void with_fork(void) { fork_repeatedly(fork); }
static void with_forkpty(void) { fork_repeatedly(call_forkpty); }
static void without_handlers(void) { fork_repeatedly(_Fork); }
static void with_clone(void) { fork_repeatedly(call_clone); }
static void with_system_call(void) { fork_repeatedly(call_clone_system_call); }

static volatile sig_atomic_t handler_fork_count;

static void fork_in_handler(int signal_number) {
  if (handler_fork_count == FORK_COUNT) return;
  const pid_t pid = _Fork();
  if (pid == 0) run_child(NULL);
  handler_fork_count += wait_for_status(pid) == 0;
}

static void in_signal_handler(void) {
  signal(SIGALRM, fork_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  while (handler_fork_count < FORK_COUNT) allocate_large_block();
  PRINT_LINE("%d", handler_fork_count);
}

DEFINE_MAIN(SCENARIO(with_fork), SCENARIO(with_forkpty), SCENARIO(without_handlers), SCENARIO(with_clone),
            SCENARIO(with_system_call), SCENARIO(in_signal_handler))
