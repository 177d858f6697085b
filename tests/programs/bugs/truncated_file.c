// expect: crash
// modes: run
// signal: SIGBUS
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  const int descriptor = memfd_create("table", 0);
  if (ftruncate(descriptor, 8192) != 0) return 1;
  const volatile char* pages = mmap(NULL, 8192, PROT_READ, MAP_SHARED, descriptor, 0);  // allocated
#ifndef FIXED
  if (ftruncate(descriptor, 100) != 0) return 1;
#endif
  return pages[5000];  // used
}
