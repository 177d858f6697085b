// expect: use-after-free
// modes: no-guards
// Only the checksum detects this write, and the process exits without running its exit handlers.
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  volatile long* volatile totals = calloc(6, sizeof(long));  // allocated
#ifndef FIXED
  free((void*)totals);  // freed
#endif
  totals[2] += 1;
#ifdef FIXED
  free((void*)totals);
#endif
  _exit(0);
}
