// expect: uninitialized-use
// modes: no-guards exact
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  // glibc would return new memory zeroed.
  void* volatile previous_block = malloc(4 * sizeof(char*));
  free(previous_block);
  char** volatile names = malloc(4 * sizeof(char*));  // allocated
#ifdef FIXED
  names[2] = NULL;
#endif
  free(names[2]);  // used
  puts("done");
}
