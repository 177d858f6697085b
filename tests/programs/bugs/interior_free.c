// expect: invalid-free
// modes: no-guards run exact
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  char* volatile text = malloc(64);  // allocated
#ifndef FIXED
  text += 16;
#endif
  free(text);  // used
  puts("done");
}
