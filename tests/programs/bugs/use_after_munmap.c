// expect: use-after-free
// modes: run exact
// signal: SIGSEGV
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
  puts("start");
  volatile char* page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // allocated
#ifndef FIXED
  munmap((void*)page, 8192);  // freed
#endif
  const int value = page[100];  // used
#ifdef FIXED
  munmap((void*)page, 8192);
#endif
  return value;
}
