// Usage: registration_cache MODE SIZE. Keeps a cache of registered addresses, as an RDMA library does, and
// counts the entries whose pages were released without its knowledge. The cache intercepts libc or, in the
// mode `mallopt`, stops glibc from releasing pages.
#define _GNU_SOURCE
#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kMaxEntries = 1000 };

static char* volatile entries[kMaxEntries];
static volatile int entry_count;
static volatile int intercepts;

static void invalidate_range(const char* start, size_t size) {
  for (int i = 0; intercepts && i < entry_count; ++i) {
    if ((size_t)(entries[i] - start) < size) entries[i] = NULL;
  }
}

int munmap(void* start, size_t size) {
  invalidate_range(start, size);
  return (int)syscall(SYS_munmap, start, size);
}

int madvise(void* start, size_t size, int advice) {
  if (advice == MADV_DONTNEED) invalidate_range(start, size);
  return (int)syscall(SYS_madvise, start, size, advice);
}

void* mremap(void* start, size_t old_size, size_t new_size, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  void* new_start = va_arg(arguments, void*);
  va_end(arguments);
  invalidate_range(start, old_size);
  return (void*)syscall(SYS_mremap, start, old_size, new_size, flags, new_start);
}

// Unlike a read, mincore does not fault on a released page.
static int is_resident(const char* address) {
  unsigned char residency = 0;
  return mincore((void*)((uintptr_t)address & ~(uintptr_t)4095), 1, &residency) == 0 && (residency & 1) != 0;
}

int main(int argc, char** argv) {
  const size_t size = strtoul(argv[2], NULL, 10);
  intercepts = strcmp(argv[1], "mallopt") != 0;
  if (!intercepts && (mallopt(M_MMAP_MAX, 0) != 1 || mallopt(M_TRIM_THRESHOLD, -1) != 1)) return 2;
  for (size_t total = 0; entry_count < kMaxEntries && total < 200 << 20; total += size) {
    char* volatile block = malloc(size);
    block[size / 2] = 1;
    entries[entry_count++] = block + size / 2;
    if (entry_count % 2 == 0) block = realloc(block, 2 * size);
    free(block);
  }
  if (intercepts) malloc_trim(0);
  int stale_count = 0;
  for (int i = 0; i < entry_count; ++i) stale_count += entries[i] != NULL && !is_resident(entries[i]);
  printf("%d stale\n", stale_count);
}
