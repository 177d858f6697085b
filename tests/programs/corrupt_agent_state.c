// Corrupts the agent's tables and its own stack with the seed argv[1], then uses a freed block and aborts.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  (void)argc;
  srand(atoi(argv[1]));
  int** volatile slot = malloc(64);
  *slot = malloc(4);
  free(slot);
  uintptr_t mapping_starts[64];
  int mapping_count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  char permissions[5];
  for (uintptr_t start; mapping_count < 64 && fscanf(maps, "%lx-%*x %4s%*[^\n]", &start, permissions) == 2;) {
    if (start >> 44 == 3 && permissions[1] == 'w') mapping_starts[mapping_count++] = start;
  }
  for (int i = 0; i < mapping_count; ++i) {
    for (int j = 0; j < 300; ++j) ((unsigned char*)mapping_starts[i])[rand() % 4096] = rand();
  }
  volatile uintptr_t* frame = __builtin_frame_address(0);
  for (int j = 1; j < 8; ++j) frame[j] = (uintptr_t)frame;
  **slot = 1;
  abort();
}
