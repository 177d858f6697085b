// expect: use-after-free
// modes: no-guards run exact
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(void) {
  char* volatile line = malloc(6);  // allocated
  memcpy(line, "hello\n", 6);
#ifndef FIXED
  free(line);  // freed
#endif
  const ssize_t written_bytes = write(1, line, 6);  // used
#ifdef FIXED
  free(line);
#endif
  return written_bytes != 6;
}
