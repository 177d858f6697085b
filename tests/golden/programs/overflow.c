// Writes one byte past the end of a block. Its fingerprint hashes the function names and line numbers.
#include <stdlib.h>

char* allocate_name(void) { return malloc(32); }

int main(int argc, char** argv) {
  char* name = allocate_name();
  name[31 + argc] = 0;
  free(name);
  return 0;
}
