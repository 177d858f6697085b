// expect: invalid-free
// modes: run
#include <stdio.h>
#include <stdlib.h>

int main(void) {
#ifdef FIXED
  char* volatile text = malloc(32);
#else
  char buffer[32];
  char* volatile text = buffer;
#endif
  free(text);  // used
  puts("done");
}
