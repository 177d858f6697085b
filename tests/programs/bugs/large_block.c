// expect: use-after-free
// modes: run exact run-mprotect
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  double* volatile samples = malloc(4 << 20);  // allocated
  samples[300000] = 2.5;
#ifndef FIXED
  free(samples);  // freed
#endif
  printf("%g\n", samples[300000]);  // used
#ifdef FIXED
  free(samples);
#endif
}
