// expect: use-after-free
// modes: run exact
// signal: SIGABRT
// Many later blocks have reused the freed block's pages, and its address still faults. Its contents are lost.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  char* volatile first_block = calloc(1, 1 << 20);  // allocated
#ifndef FIXED
  free(first_block);  // freed
#endif
  for (int i = 0; i < 100; ++i) {
    char* volatile later_block = malloc(1 << 20);
    memset(later_block, 1, 1 << 20);
    free(later_block);
  }
  printf("%d\n", first_block[5000]);  // used
#ifdef FIXED
  free(first_block);
#endif
}
