// Installs a seccomp filter, or enters a network namespace, and then uses the heap.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scenario.h"

#define RETURN_FOR(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, action)
#define ALLOW(name) RETURN_FOR(name, SECCOMP_RET_ALLOW)
#define ALLOW_MEMORY_CALLS                                                                     \
  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), \
      ALLOW(mremap), ALLOW(madvise), ALLOW(mprotect), ALLOW(getrandom), ALLOW(exit_group)
#define KILL BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)
#define PROGRAM(...)                                                                             \
  &(struct sock_fprog){sizeof((struct sock_filter[]){__VA_ARGS__}) / sizeof(struct sock_filter), \
                       (struct sock_filter[]){__VA_ARGS__}}
#define THREAD_CALLS                                                                     \
  ALLOW(clone3), ALLOW(clone), ALLOW(futex), ALLOW(rt_sigprocmask), ALLOW(rt_sigaction), \
      ALLOW(set_robust_list), ALLOW(rseq), ALLOW(exit)

static void install_filter(const struct sock_fprog* program, unsigned flags) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program) != 0) exit(98);
}

static void* use_heap(void* unused) {
  for (size_t size = 16; size < 50 << 20; size *= 3) {
    char* volatile block = malloc(size);
    block = realloc(block, size * 2);
    free(block);
  }
  void* volatile block = malloc(24);
  free(block);
  if (is_buggy) free(block);
  PRINT_LINE("done");
  return NULL;
}

static void with_prctl(void) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(ALLOW_MEMORY_CALLS, KILL)) == 0) use_heap(NULL);
}

static void with_system_call(void) {
  install_filter(PROGRAM(ALLOW_MEMORY_CALLS, KILL), 0);
  use_heap(NULL);
}

static void with_libc_handle(void) {
  long (*const libc_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (libc_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, PROGRAM(ALLOW_MEMORY_CALLS, KILL)) == 0)
    use_heap(NULL);
}

static void with_errors(void) {
  install_filter(PROGRAM(ALLOW_MEMORY_CALLS, BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1)), 0);
  use_heap(NULL);
}

static void in_strict_mode(void) {
  void* volatile block = malloc(24);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  for (size_t size = 16; size < 20000; size *= 3) {
    void* volatile other_block = malloc(size);
    free(other_block);
  }
  free(block);
  if (is_buggy) free(block);
  PRINT_LINE("done");
  syscall(SYS_exit, 0);
}

static void in_later_thread(void) {
  install_filter(PROGRAM(ALLOW_MEMORY_CALLS, THREAD_CALLS, ALLOW(openat), ALLOW(read), ALLOW(close),
                         ALLOW(sched_getaffinity), KILL),
                 0);
  pthread_t thread;
  pthread_create(&thread, NULL, use_heap, NULL);
  pthread_join(thread, NULL);
}

static pthread_barrier_t barrier;

static void* use_heap_after_filter(void* unused) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return use_heap(NULL);
}

static void in_synchronized_thread(void) {
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, use_heap_after_filter, NULL);
  pthread_barrier_wait(&barrier);
  install_filter(PROGRAM(ALLOW_MEMORY_CALLS, THREAD_CALLS, ALLOW(openat), ALLOW(read), ALLOW(close), KILL),
                 SECCOMP_FILTER_FLAG_TSYNC);
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
}

static void in_child(void) {
  install_filter(PROGRAM(ALLOW_MEMORY_CALLS, THREAD_CALLS, ALLOW(wait4), KILL), 0);
  const pid_t pid = fork();
  if (pid == 0) _exit(use_heap(NULL) != NULL);
  PRINT_LINE("%d", wait_for_status(pid));
}

static void without_restriction(void) { use_heap(NULL); }

static void execute_self(void) {
  execl("/proc/self/exe", "sandboxes", "without_restriction", is_buggy ? "buggy" : NULL, NULL);
}

#define KILL_ONLY(name)                                                                      \
  PROGRAM(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), RETURN_FOR(name, SECCOMP_RET_KILL_PROCESS), \
          BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW))

static void after_exec(void) {
  install_filter(KILL_ONLY(ptrace), 0);
  execute_self();
}

static void exec_without_sockets(void) {
  install_filter(KILL_ONLY(socket), 0);
  PRINT_LINE("%d", system("echo shell"));
  execute_self();
}

static void after_vfork_child(void) {
  const struct sock_fprog* program = KILL_ONLY(socket);
  const pid_t pid = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (pid == 0) {
    install_filter(program, 0);  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  wait_for_status(pid);
  execute_self();
}

static void after_killed_children(void) {
  install_filter(KILL_ONLY(socket), 0);
  for (int i = 0; i < 40; ++i) {
    const pid_t pid = fork();
    if (pid == 0) _exit(pause());
    usleep(1000);
    kill(pid, SIGKILL);
    wait_for_status(pid);
  }
  use_heap(NULL);
}

// Does nothing where Landlock cannot restrict abstract sockets.
static void in_landlock_domain(void) {
  const unsigned long ruleset[] = {0, 0, 1};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(SYS_landlock_restrict_self, syscall(SYS_landlock_create_ruleset, ruleset, sizeof ruleset, 0), 0);
  use_heap(NULL);
}

static void enter_namespaces(int flags) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWNET | flags) != 0) exit(98);
}

static void in_network_namespace(void) {
  enter_namespaces(CLONE_NEWPID);
  const pid_t pid = fork();
  if (pid == 0) execute_self();
  PRINT_LINE("%d", wait_for_status(pid));
}

static void in_namespace_without_descriptors(void) {
  enter_namespaces(0);
  closefrom(3);
  use_heap(NULL);
}

static void exec_without_descriptors(void) {
  enter_namespaces(0);
  closefrom(3);
  execute_self();
}

DEFINE_MAIN(SCENARIO(with_prctl), SCENARIO(with_system_call), SCENARIO(with_libc_handle),
            SCENARIO(with_errors), SCENARIO(in_strict_mode), SCENARIO(in_later_thread),
            SCENARIO(in_synchronized_thread), SCENARIO(in_child), SCENARIO(without_restriction),
            SCENARIO(after_exec), SCENARIO(after_vfork_child), SCENARIO(in_landlock_domain),
            SCENARIO(after_killed_children), SCENARIO(exec_without_sockets), SCENARIO(in_network_namespace),
            SCENARIO(in_namespace_without_descriptors), SCENARIO(exec_without_descriptors))
