// expect: use-after-free
// modes: run
// The first write is detected by checksum when the block is reused, without a stack. The allocation site then
// gets guard pages until a write faults.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  for (long i = 0; i < 300000; ++i) {
    volatile long* volatile row = malloc(200);  // allocated
    free((void*)row);                           // freed
#ifndef FIXED
    if (i % 1000 == 700) row[5] = i;  // used
#endif
  }
  puts("done");
}
