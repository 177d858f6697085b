// expect: use-after-free
// modes: run
// signal: SIGSEGV
// Like that of Node.js, the handler raises the signal while it is blocked.
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

static void on_fault(int signal_number) {
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

int main(void) {
  signal(SIGSEGV, on_fault);
  char* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // allocated
#ifndef FIXED
  munmap(page, 4096);  // freed
#endif
  return *(volatile char*)page;  // used
}
