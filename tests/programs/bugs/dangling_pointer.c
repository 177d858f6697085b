// expect: use-after-free
// modes: no-guards run exact
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct user {
  long id;
  char* name;
};

int main(void) {
  struct user* volatile user = malloc(sizeof *user);  // allocated
  user->name = strdup("ada");
#ifndef FIXED
  free(user);  // freed
#endif
  printf("%c\n", user->name[1]);  // used
#ifdef FIXED
  free(user);
#endif
}
