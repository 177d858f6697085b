// Two unrelated bugs, one after the other.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int* volatile first = calloc(1, sizeof(int));
  free(first);
  printf("first %d\n", *first);
  fflush(stdout);
  int* volatile second = malloc(sizeof(int));
  free(second);
  free(second);
  puts("second");
  return 3;
}
