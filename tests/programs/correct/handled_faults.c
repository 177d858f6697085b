// Deliberately faults on an unmapped range, a wild address and a protected heap page, as runtimes do.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static sigjmp_buf recovery;
static char signal_stack[1 << 16];

static void on_fault(int signal_number, siginfo_t* info, void* context) {
  (void)context;
  char stack_local;
  siglongjmp(
      recovery,
      signal_number == info->si_signo && (size_t)(&stack_local - signal_stack) < sizeof signal_stack ? 1 : 2);
}

static void probe_address(volatile char* address) {
  const int outcome = sigsetjmp(recovery, 1);
  if (outcome == 0) *address = 1;
  printf("%d\n", outcome);
}

int main(void) {
  stack_t stack;
  struct sigaction action;
  sigaltstack(NULL, &stack);
  sigaction(SIGSEGV, NULL, &action);
  printf("%d %d\n", stack.ss_flags == SS_DISABLE, action.sa_handler == SIG_DFL);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);

  char* unmapped_page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(unmapped_page, 4096);
  probe_address(unmapped_page);
  probe_address(NULL);
  probe_address((char*)0x4142434445464748);
  char* page = aligned_alloc(4096, 4096);
  mprotect(page, 4096, PROT_READ);
  probe_address(page);
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
  probe_address(page);
  free(page);

  sigset_t mask;
  sigfillset(&mask);
  sigprocmask(SIG_BLOCK, &mask, NULL);
  sigprocmask(SIG_BLOCK, NULL, &mask);
  printf("%d\n", sigismember(&mask, SIGSEGV));
}
