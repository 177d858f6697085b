// Loses a block in each iteration. Its fingerprint hashes the function names and line numbers.
#include <stdlib.h>

char* allocate_message(void) { return malloc(64); }

int main(void) {
  for (int i = 0; i < 100; ++i) allocate_message()[0] = 0;
  return 0;
}
