// Usage: native_contents SCENARIO. Each scenario has a bug that glibc's reuse of memory makes harmless, or
// uses a part of its allocator that a replacement must keep working. It prints a result that the bug does not
// change.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern void* __libc_malloc(size_t);
extern void* __libc_realloc(void*, size_t);
extern void __libc_free(void*);

struct order {
  long id, flags;
  void* owner;
};

enum { kOrderCount = 5000 };

static size_t nonzero_count;

static void* count_nonzero_bytes(void* block, size_t start, size_t end) {
  for (size_t i = start; i < end; ++i) nonzero_count += ((volatile char*)block)[i] != 0;
  return block;
}

static size_t read_new_blocks(void) {
  for (size_t size = 1; size < 4 << 20; size += 1 + size / 8) count_nonzero_bytes(malloc(size), 0, size);
  return nonzero_count;
}

static size_t read_blocks_after_other_frees(void) {
  for (size_t size = 24; size < 1000; size += 32) {
    void* volatile block = memset(count_nonzero_bytes(malloc(size), 0, size), 1, size);
    free(block);
  }
  for (size_t size = 1 << 20; size < 40 << 20; size *= 2) {
    void* volatile block = memset(count_nonzero_bytes(malloc(size), 0, size), 1, size);
    free(block);
  }
  return nonzero_count;
}

static size_t read_growing_block(void) {
  void* block = NULL;
  for (size_t size = 0; size < 4 << 20;) {
    const size_t new_size = size + 8 + size / 4;
    block = memset(count_nonzero_bytes(realloc(block, new_size), size, new_size), 1, new_size);
    size = new_size;
  }
  return nonzero_count;
}

static void* free_orders(void* orders) {
  for (int i = 0; i < kOrderCount; ++i) free(((struct order**)orders)[i]);
  return NULL;
}

static size_t compare_freed_pointers(int uses_thread) {
  static struct order* volatile orders[kOrderCount];
  void* owner = malloc(4);
  for (int i = 0; i < kOrderCount; ++i) *(orders[i] = malloc(sizeof **orders)) = (struct order){i, 0, owner};
  pthread_t thread;
  if (uses_thread && pthread_create(&thread, NULL, free_orders, (void*)orders) == 0) {
    pthread_join(thread, NULL);
  } else {
    free_orders((void*)orders);
  }
  void* volatile other_block = malloc(200);
  size_t match_count = 0;
  for (int i = 0; i < kOrderCount; ++i) match_count += orders[i]->owner == owner;
  free(other_block);
  return match_count;
}

static size_t get_used_bytes(void) {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

// Returns the megabytes in use, plus 1000 times those that are still in use after the frees.
static size_t measure_heap(void) {
  static void* volatile blocks[10001];
  const size_t initial_bytes = get_used_bytes();
  for (int i = 0; i < 10001; ++i) blocks[i] = __libc_realloc(__libc_malloc(1), i == 0 ? 20500000 : 1010);
  const size_t used_megabytes = (get_used_bytes() - initial_bytes) / 1000000;
  for (int i = 0; i < 10001; ++i) (i % 2 == 0 ? free : __libc_free)(blocks[i]);
  char* text = NULL;
  size_t length = 0;
  FILE* stream = open_memstream(&text, &length);
  if (malloc_trim(0) != 1 || malloc_info(0, stream) != 0 || fclose(stream) != 0 ||
      strstr(text, "<total type=\"mmap\"") == NULL)
    return 0;
  return used_megabytes + 1000 * (get_used_bytes() / 1000000);
}

int main(int argc, char** argv) {
  size_t result = 0;
  if (strcmp(argv[1], "new-blocks") == 0) result = read_new_blocks();
  if (strcmp(argv[1], "after-other-frees") == 0) result = read_blocks_after_other_frees();
  if (strcmp(argv[1], "growing-block") == 0) result = read_growing_block();
  if (strcmp(argv[1], "compared-pointer") == 0) result = compare_freed_pointers(0);
  if (strcmp(argv[1], "compared-pointer-after-thread") == 0) result = compare_freed_pointers(1);
  if (strcmp(argv[1], "heap-information") == 0) result = measure_heap();
  printf("%zu\n", result);
}
