// expect: use-after-free
// Not a race: a non-pointer value is read once, long after the guard page sampling rate has dropped.
#include <stdlib.h>

int main(void) {
  int total = 0;
  for (int i = 0; i < 1000; ++i) {
    volatile int* volatile number = calloc(1, sizeof(int));  // allocated
    free((void*)number);                                     // freed
#ifndef FIXED
    if (i == 700) total += *number;  // used
#endif
  }
  return total;
}
