// Builds a heap of argv[2] megabytes in the shape argv[1], and prints the CPU seconds of one leak scan.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../include/whofreed.h"

void** volatile root;

static double read_supervisor_cpu_seconds(void) {
  clockid_t clock_id;
  struct timespec now;
  if (clock_getcpuclockid(getppid(), &clock_id) != 0 || clock_gettime(clock_id, &now) != 0) exit(2);
  return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

int main(int argument_count, char** arguments) {
  if (argument_count != 3 || !whofreed_watching()) return 2;
  const char* shape = arguments[1];
  const size_t block_size = strcmp(shape, "buffers") == 0 ? 1 << 20 : 64;
  const size_t block_count = (strtoul(arguments[2], NULL, 10) << 20) / block_size;
  void*** blocks = malloc(block_count * sizeof *blocks);
  for (size_t i = 0; i < block_count; ++i) {
    blocks[i] = malloc(block_size);
    for (size_t word = 0; word < block_size / sizeof(double); ++word) ((double*)blocks[i])[word] = drand48();
  }
  for (size_t i = block_count - 1; strncmp(shape, "shuffled", 8) == 0 && i > 0; --i) {
    const size_t other_index = lrand48() % (i + 1);
    void** other = blocks[other_index];
    blocks[other_index] = blocks[i];
    blocks[i] = other;
  }
  const size_t child_count = strstr(shape, "tree") != NULL ? 2 : 1;
  for (size_t i = 1; i < block_count; ++i) blocks[(i - 1) / child_count][(i - 1) % child_count] = blocks[i];
  root = blocks[0];
  free(blocks);

  const double start_seconds = read_supervisor_cpu_seconds();
  whofreed_check_leaks();
  printf("%f\n", read_supervisor_cpu_seconds() - start_seconds);
  fflush(stdout);
  // A normal exit would be scanned too.
  syscall(SYS_exit_group, 0);
}
