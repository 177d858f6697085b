// Prints what a program observes of its signal mask and actions, above all for SIGSEGV and SIGBUS.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <threads.h>
#include <ucontext.h>

#include "scenario.h"

int __sigaction(int, const struct sigaction*, struct sigaction*);
sighandler_t bsd_signal(int, sighandler_t);

static sigset_t fault_signals, all_signals, no_signals;
static sigjmp_buf jump_buffer;

[[gnu::constructor]] static void initialize_sets(void) {
  sigaddset(&fault_signals, SIGSEGV);
  sigaddset(&fault_signals, SIGBUS);
  sigfillset(&all_signals);
}

static void* print_mask(void* label) {
  sigset_t mask, pending;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  sigpending(&pending);
  PRINT_LINE("%s: blocked %lx, pending %lx", (char*)label, mask.__val[0], pending.__val[0]);
  return NULL;
}

static void on_signal(int signal_number) { print_mask(strsignal(signal_number)); }
static void block_faults(void) { sigprocmask(SIG_BLOCK, &fault_signals, NULL); }
static void unblock_all(void) { sigprocmask(SIG_SETMASK, &no_signals, NULL); }
static void on_signal_block_faults(int signal_number) { block_faults(); }
static void on_signal_jump(int signal_number) { siglongjmp(jump_buffer, 1); }
static void on_signal_use_block(int signal_number) { use_block(); }

static void pending_signals(void) {
  signal(SIGSEGV, on_signal);
  signal(SIGBUS, on_signal);
  block_faults();
  raise(SIGSEGV);
  print_mask("raised");
  unblock_all();
  block_faults();
  kill(getpid(), SIGBUS);
  print_mask("killed");
  int signal_number = 0;
  sigwait(&fault_signals, &signal_number);
  sigqueue(getpid(), SIGSEGV, (union sigval){7});
  siginfo_t info;
  sigtimedwait(&fault_signals, &info, &(struct timespec){1});
  PRINT_LINE("%d %d %d", signal_number, info.si_signo, info.si_value.sival_int);
  block_faults();
  kill(getpid(), SIGSEGV);
  struct signalfd_siginfo record;
  read(signalfd(-1, &fault_signals, 0), &record, sizeof record);
  PRINT_LINE("%d %d", record.ssi_signo, record.ssi_pid == getpid());
}

static void* wait_for_signal(void* unused) { return (void*)(long)sigwaitinfo(&fault_signals, NULL); }

static void waiting_thread(void) {
  pthread_t thread;
  void* result;
  block_faults();
  kill(getpid(), SIGBUS);
  pthread_create(&thread, NULL, wait_for_signal, NULL);
  pthread_join(thread, &result);
  PRINT_LINE("%ld", (long)result);
}

static void temporary_masks(void) {
  signal(SIGSEGV, on_signal);
  block_faults();
  for (int method = 0; method < 3; ++method) {
    raise(SIGSEGV);
    const int result = method == 0   ? sigsuspend(&no_signals)
                       : method == 1 ? ppoll(NULL, 0, NULL, &no_signals)
                                     : pselect(0, NULL, NULL, NULL, NULL, &no_signals);
    PRINT_LINE("%d %d", result, errno);
    print_mask("after");
  }
}

static int run_c11_thread(void* label) { return print_mask(label), -7; }

static void inherited_masks(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  block_faults();
  pthread_create(&thread, NULL, print_mask, "thread");
  pthread_join(thread, NULL);
  int result = 0;
  thrd_create(&thread, run_c11_thread, "C11");
  thrd_join(thread, &result);
  PRINT_LINE("%d", result);
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &no_signals);
  pthread_create(&thread, &attributes, print_mask, "attributes");
  pthread_join(thread, NULL);
  signal(SIGBUS, SIG_IGN);
  char* arguments[] = {"/proc/self/exe", "new_program", NULL};
  pid_t pid = vfork();
  if (pid == 0) {
    unblock_all();
    _exit(execv(*arguments, arguments));
  }
  wait_for_status(pid);
  print_mask("after vfork");
  signal(SIGBUS, SIG_DFL);
  posix_spawn(&pid, *arguments, NULL, NULL, arguments, environ);
  wait_for_status(pid);
  raise(SIGSEGV);
  execv(*arguments, arguments);
}

static void new_program(void) {
  print_mask("new program");
  PRINT_LINE("%d", signal(SIGBUS, SIG_DFL) == SIG_IGN);
}

static void restored_masks(void) {
  signal(SIGUSR1, on_signal_block_faults);
  raise(SIGUSR1);
  print_mask("after handler");
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_mask = all_signals}, NULL);
  raise(SIGUSR1);
  for (volatile int is_blocked = 0; is_blocked < 2; ++is_blocked) {
    void (*const invert_mask)(void) = is_blocked ? unblock_all : block_faults;
    if (is_blocked) block_faults();
    if (sigsetjmp(jump_buffer, 1) == 0) {
      invert_mask();
      siglongjmp(jump_buffer, 1);
    }
    print_mask("after siglongjmp");
    ucontext_t context;
    volatile int resume_count = 0;
    getcontext(&context);
    if (resume_count++ == 0) {
      invert_mask();
      setcontext(&context);
    }
    print_mask("after setcontext");
  }
  sigrelse(SIGSEGV);
  PRINT_LINE("%x", sigsetmask(0));
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &fault_signals, NULL, 8);
  print_mask("system call");
}

// The kernel ignores the handler of a fault whose signal is blocked.
static void blocked_fault(void) {
  signal(SIGSEGV, on_signal_jump);
  if (sigsetjmp(jump_buffer, 1) != 0) return;
  block_faults();
  *(volatile int*)8 = 0;
}

static void install_by_route(int route, int signal_number) {
  const struct sigaction action = {.sa_handler = on_signal_jump};
  long kernel_action[4];
  switch (route) {
    case 0:
      return (void)sigset(signal_number, on_signal_jump);
    case 1:
      return (void)sysv_signal(signal_number, on_signal_jump);
    case 2:
      return (void)bsd_signal(signal_number, on_signal_jump);
    case 3:
      return (void)__sigaction(signal_number, &action, NULL);
    case 4:
      siginterrupt(signal_number, 1);
      return (void)signal(signal_number, on_signal_jump);
    default:
      syscall(SYS_rt_sigaction, signal_number, NULL, kernel_action, 8);
      sigignore(signal_number);
      syscall(SYS_rt_sigaction, signal_number, kernel_action, NULL, 8);
  }
}

static void handler_routes(void) {
  for (volatile int i = 0; i < 12; ++i) {
    const int signal_number = i % 2 == 0 ? SIGSEGV : SIGUSR2;
    install_by_route(i / 2, signal_number);
    if (sigsetjmp(jump_buffer, 1) == 0) use_block();
    if (sigsetjmp(jump_buffer, 1) == 0) raise(signal_number);
    struct sigaction action;
    sigaction(signal_number, NULL, &action);
    PRINT_LINE("%d %x %lx", action.sa_handler == on_signal_jump,
               action.sa_flags & (SA_RESTART | SA_SIGINFO | SA_ONSTACK), action.sa_mask.__val[0]);
  }
}

static void handler_with_full_mask(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal_use_block, .sa_mask = all_signals}, NULL);
  raise(SIGUSR1);
}

static void handler_during_suspension(void) {
  signal(SIGUSR1, on_signal_use_block);
  sighold(SIGUSR1);
  raise(SIGUSR1);
  sigdelset(&all_signals, SIGUSR1);
  sigsuspend(&all_signals);
}

DEFINE_MAIN(SCENARIO(pending_signals), SCENARIO(waiting_thread), SCENARIO(temporary_masks),
            SCENARIO(inherited_masks), SCENARIO(new_program), SCENARIO(restored_masks),
            SCENARIO(blocked_fault), SCENARIO(handler_routes), SCENARIO(handler_with_full_mask),
            SCENARIO(handler_during_suspension))
