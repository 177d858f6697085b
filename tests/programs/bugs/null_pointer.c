// expect: crash
// modes: run exact
// signal: SIGSEGV
// The freed block and its tagged pointers are unrelated to the crash.
#include <stdlib.h>

int main(void) {
  void** volatile unrelated = malloc(32);
  unrelated[0] = unrelated;
  free(unrelated);
  int value = 0;
  int* volatile pointer = &value;
#ifndef FIXED
  pointer = NULL;
#endif
  return *pointer;  // used
}
