// expect: use-after-free
// modes: run
// signal: SIGABRT
// Like HotSpot's, the handler survives a fault of its own, and maps memory, before it aborts.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

static char* map_page(void* address, int protection) {
  return mmap(address, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void on_fault(int signal_number, siginfo_t* info, void* context) {
  static char* volatile probed_page;
  if (probed_page != NULL) {
    mprotect(probed_page, 4096, PROT_READ);
    return;
  }
  probed_page = map_page(info->si_addr, PROT_NONE);
  (void)*(volatile char*)probed_page;
  abort();
}

int main(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER},
            NULL);
  char* page = map_page(NULL, PROT_READ);  // allocated
#ifndef FIXED
  munmap(page, 4096);  // freed
#endif
  return *(volatile char*)page;  // used
}
