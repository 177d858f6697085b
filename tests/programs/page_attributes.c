// Usage: page_attributes ATTRIBUTE SIZE. Changes the pages of a block and frees it, and counts the later
// blocks that have inherited the change.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int read_locked_kilobytes(void) {
  char line[200];
  int kilobytes = -1;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status) != NULL) sscanf(line, "VmLck: %d", &kilobytes);
  return kilobytes;
}

int main(int argc, char** argv) {
  const size_t size = strtoul(argv[2], NULL, 10);
  // After this free, glibc would reuse the pages of large blocks too.
  void* volatile first_block = malloc(4 * size);
  free(first_block);
  char* volatile block = memset(aligned_alloc(4096, size), 'd', size);
  const int file = fileno(tmpfile());
  if (write(file, block, size) != (ssize_t)size) return 2;
  if (strcmp(argv[1], "dontfork") == 0) madvise(block, size, MADV_DONTFORK);
  if (strcmp(argv[1], "wipeonfork") == 0) syscall(SYS_madvise, block, size, MADV_WIPEONFORK);
  if (strcmp(argv[1], "protection") == 0) mprotect(block, size, PROT_NONE);
  if (strcmp(argv[1], "lock") == 0) mlock(block, 4096);
  if (strcmp(argv[1], "file") == 0)
    mmap(block, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
  free(block);
  for (size_t freed_bytes = 0; freed_bytes < 32 << 20; freed_bytes += 60000) {
    void* volatile scratch = malloc(60000);
    free(scratch);
  }
  enum { kBlockCount = 100 };
  static char* volatile blocks[kBlockCount];
  for (int i = 0; i < kBlockCount; ++i) {
    void* volatile scratch = malloc(2 * size);
    free(scratch);
    blocks[i] = memset(aligned_alloc(4096, size), 7, size);
  }
  if (fork() == 0) {
    int changed_count = 0;
    for (int i = 0; i < kBlockCount; ++i) changed_count += blocks[i][100] != 7;
    _exit(changed_count);
  }
  int status = 0;
  char file_byte = 0;
  if (wait(&status) < 0 || pread(file, &file_byte, 1, 100) != 1) return 2;
  printf("status %d, file %c, locked %d\n", status, file_byte, read_locked_kilobytes());
}
