// expect: crash
// modes: run
// signal: SIGSEGV
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

#ifdef FIXED
#define PROTECTION (PROT_READ | PROT_WRITE)
#else
#define PROTECTION PROT_READ
#endif

int main(void) {
  const int descriptor = open("/proc/self/exe", O_RDONLY);
  volatile char* page = mmap(NULL, 4096, PROTECTION, MAP_PRIVATE, descriptor, 0);  // allocated
  page[100] = 1;                                                                   // used
  return 0;
}
