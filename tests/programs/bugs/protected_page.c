// expect: crash
// modes: run
// signal: SIGSEGV
#include <stddef.h>
#include <sys/mman.h>

int main(void) {
  char* pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // allocated
#ifndef FIXED
  mprotect(pages, 4096, PROT_READ);  // allocated
#endif
  mprotect(pages + 4096, 4096, PROT_NONE);
  *(volatile char*)pages = 1;  // used
  return 0;
}
