// Edge cases of the malloc family, whose results must match glibc's.
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile size_t max_size = SIZE_MAX;

static void print_failure(const char* function_name, void* volatile block) {
  printf("%s %d %d\n", function_name, block == NULL, errno);
}

int main(void) {
  void* volatile empty = malloc(0);
  printf("%d\n", empty != NULL && empty != malloc(0));
  print_failure("malloc", malloc(max_size));
  print_failure("calloc", calloc(max_size / 2, 4));
  print_failure("realloc", realloc(empty, max_size - 100));
  print_failure("pvalloc", pvalloc(max_size));
  printf("%d\n", realloc(empty, 0) == NULL);
  void* aligned = NULL;
  printf("%d %d\n", posix_memalign(&aligned, 24, 8), posix_memalign(&aligned, 64, max_size - 4096));
  for (size_t alignment = 8; alignment <= 4 << 20; alignment *= 2) {
    void* volatile block = memalign(alignment, 100);
    printf("%d", (uintptr_t)block % alignment == 0);
    memset(block, 1, malloc_usable_size(block));
    errno = EDOM;
    free(block);
    printf("%d", errno == EDOM);
  }
}
