// expect: use-after-free
// modes: run exact
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  char* text = malloc(16);  // allocated
  strcpy(text, "hello");
  char* volatile cursor = text + 1;
  text = realloc(text, 5000);  // freed
#ifdef FIXED
  cursor = text + 1;
#endif
  printf("%c%c\n", text[0], *cursor);  // used
}
