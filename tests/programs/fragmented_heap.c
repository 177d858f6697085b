// Frees every second one of many blocks, which is the worst case for guard pages, then reads a freed block.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  for (int i = 0; i < 120000; ++i) {
    char* volatile block = malloc(32);
    if (i % 2 == 0) free(block);
  }
  int** volatile slot = malloc(sizeof(int*));
  *slot = calloc(1, sizeof(int));
  free(slot);
  printf("%d\n", **slot);
}
