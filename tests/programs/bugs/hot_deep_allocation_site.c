// expect: double-free
// modes: run
// A hot allocation site gets truncated stacks, but only if they still reach the program's own code.
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>

static int compare(const void* left, const void* right) { return (left > right) - (left < right); }

int main(void) {
  enum { kCount = 1 << 16 };
  static void* blocks[kCount];
  void* tree = NULL;
  for (int i = 0; i < kCount; ++i) {
    blocks[i] = malloc(40);  // allocated
    tsearch(blocks[i], &tree, compare);
  }
  // The leaves are freed from more than a dozen frames down in glibc.
  tdestroy(tree, free);  // freed
#ifndef FIXED
  free(blocks[kCount - 1]);  // used
#endif
  return 0;
}
