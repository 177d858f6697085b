// expect: use-after-free
// modes: run exact exact-mprotect run-mprotect
// Only a guard page detects the read of a non-pointer value from a freed block.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int* volatile counts = malloc(8 * sizeof(int));  // allocated
  counts[3] = 42;
#ifdef FIXED
  printf("%d\n", counts[3]);
  free(counts);
#else
  free(counts);               // freed
  printf("%d\n", counts[3]);  // used
#endif
}
