// Usage: lost_contents SCENARIO. Outputs a freed block whose contents the agent no longer has.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const size_t size = strcmp(argv[1], "small") == 0 ? 64 : 40 << 20;
  char* volatile block = memset(malloc(size), 'x', size);
  if (strcmp(argv[1], "interior-realloc") == 0) return write(1, realloc(block + 16, 64), 1) != 1;
  free(block);
  // These frees wrap the ring of copies of guarded blocks.
  for (int i = 0; size == 64 && i < 1500; ++i) {
    void* volatile scratch = malloc(50000);
    free(scratch);
  }
  if (strcmp(argv[1], "realloc") == 0) block = realloc(block, 64);
  if (strcmp(argv[1], "system-call") == 0) return write(1, block, 1) != 1;
  const char byte = block[10];
  return write(1, &byte, 1) != 1;
}
