// Unmaps a range, maps it again and uses it.
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  char* range = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, flags, -1, 0);
  for (int i = 0; i < 100; ++i) {
    munmap(range, 1 << 20);
    if (mmap(range, 1 << 20, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE, -1, 0) != range) return 1;
    range[i * 4096] = 1;
  }
  puts("done");
}
