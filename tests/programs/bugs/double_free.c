// expect: double-free
// modes: no-guards run exact
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  for (int i = 0; i < 50; ++i) {
    char* volatile name = malloc(24);  // allocated
    free(name);                        // freed
#ifndef FIXED
    free(name);  // used
#endif
  }
  puts("done");
}
