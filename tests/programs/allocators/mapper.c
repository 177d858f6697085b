// Obtains memory from the kernel: as a free-list allocator does, with -DSBRK from the program break, and with
// -DSCRATCH as a buffer beside malloc.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

long run_library(int) {
#ifdef SBRK
  char* memory = sbrk(1 << 16);
#else
  char* memory = mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
#ifdef SCRATCH
  void* volatile block = malloc(1);
  free(block);
#endif
  return memory[0] + 7;
}
