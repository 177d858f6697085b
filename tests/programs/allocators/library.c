// A library that uses allocator.c. Each of the macros INLINED, UNSUPPORTED and POINTER adds a way for a block
// to reach the allocator that cannot be redirected.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef JEMALLOC
void* my_mallocx(size_t size, int flags);
void* my_rallocx(void* block, size_t size, int flags);
void my_sdallocx(void* block, size_t size, int flags);
size_t my_xallocx(void* block, size_t size, size_t extra, int flags);
size_t my_je_free_default(void* block);
#define ALLOCATE(size) my_mallocx(size, 0x46)
#define REALLOCATE(block, size) my_rallocx(block, size, 6)
#define EXPAND(block) my_xallocx(block, 1, 0, 0)
#define FREE_FUNCTION my_sdallocx
#define SLOW_PATH my_je_free_default
#else
void* mi_zalloc_aligned(size_t size, size_t alignment);
void* mi_realloc_aligned(void* block, size_t size, size_t alignment);
void mi_free(void* block, size_t, int);
void* mi_expand(void* block, size_t size);
size_t _mi_free_default(void* block);
#define ALLOCATE(size) mi_zalloc_aligned(size, 64)
#define REALLOCATE(block, size) mi_realloc_aligned(block, size, 64)
#define EXPAND(block) mi_expand(block, 1)
#define FREE_FUNCTION mi_free
#define SLOW_PATH _mi_free_default
#endif

#ifdef POINTER
static void (*volatile free_pointer)(void*, size_t, int) = FREE_FUNCTION;
#endif

#ifdef EARLY_BLOCK
static void* early_block;
[[gnu::constructor]] static void allocate_early_block(void) { early_block = ALLOCATE(32); }
#endif

[[gnu::visibility("default")]] long run_library(int has_bug) {
  void* volatile from_malloc = malloc(1);
  long* numbers = ALLOCATE(80);
  numbers[9] += 7;
  volatile long* grown = REALLOCATE(numbers, 800);  // allocated
  long result = grown[9] + ((uintptr_t)grown % 64);
  long* extra = ALLOCATE(8);
#if defined(INLINED)
  SLOW_PATH(extra);
#elif defined(UNSUPPORTED)
  EXPAND(extra);
#elif defined(POINTER)
  free_pointer(extra, 8, 6);
#elif defined(EARLY_BLOCK)
  FREE_FUNCTION(REALLOCATE(early_block, 64), 64, 6);
#endif
  FREE_FUNCTION((void*)grown, 800, 6);  // freed
  if (has_bug) result += grown[9];      // used
  free(from_malloc);
  return result;
}
