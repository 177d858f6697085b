// expect: double-free
// modes: no-guards exact
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  char* volatile name = malloc(24);  // allocated
  strcpy(name, "kept");
#ifndef FIXED
  free(name);  // freed
#endif
  puts(realloc(name, 900));  // used
}
