// The C side of the cgo program: it reads a freed block. -DFIXED builds the fixed variant.
#include <stdlib.h>

int read_value(void) {
  if (getenv("READ_NULL") != NULL) return *(volatile int*)NULL;
  int** volatile slot = malloc(sizeof *slot);  // allocated
  static int value = 42;
  *slot = &value;
#ifndef FIXED
  free(slot);  // freed
#endif
  const int result = **slot;  // used
#ifdef FIXED
  free(slot);
#endif
  return result;
}
