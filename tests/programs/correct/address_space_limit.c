// Frees each large block before it allocates the next, under an RLIMIT_AS that fits only a few of them.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void) {
  const size_t megabyte = 1 << 20;
  char statm_line[99] = "";
  FILE* statm_file = fopen("/proc/self/statm", "r");
  if (statm_file == NULL || fgets(statm_line, sizeof statm_line, statm_file) == NULL ||
      fclose(statm_file) != 0)
    abort();
  const rlim_t limit = (strtoul(statm_line, NULL, 10) * getpagesize()) + (20 * megabyte);
  setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
  int success_count = 0;
  for (size_t round = 0; round < 20; ++round) {
    char* volatile block = malloc((4 + (round % 5)) * megabyte);
    success_count += block != NULL;
    free(block);
  }
  printf("%d\n", success_count);
}
