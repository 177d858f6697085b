// A minimal allocator with the names of mimalloc, or of jemalloc with -DJEMALLOC. It aborts on a foreign
// block.
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kArenaBytes = 8 << 20, kHeaderBytes = 64 };
static char* arena;
static size_t used_bytes;
static __thread int call_count;

#ifdef JEMALLOC
#define INTERNAL(name) my_je_##name
#else
#define INTERNAL(name) _mi_##name
#endif

[[gnu::noipa]] void INTERNAL(ctl_boot)(void) {
  arena = mmap(NULL, kArenaBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  madvise(arena, kArenaBytes, MADV_DONTNEED);
}

[[gnu::noipa]] void* INTERNAL(take)(size_t size) {
  if (arena == NULL) INTERNAL(ctl_boot)();
  if (++call_count == 2 && getenv("CRASH_IN_ALLOCATOR") != NULL) *(volatile char*)NULL = 0;
  char* block = arena + used_bytes + kHeaderBytes;
  used_bytes += kHeaderBytes + ((size + 63) & ~(size_t)63);
  ((size_t*)block)[-1] = size;
  return block;
}

[[gnu::noipa]] size_t INTERNAL(free_default)(void* block) {
  if ((size_t)((char*)block - arena) >= kArenaBytes) abort();
  return ((size_t*)block)[-1];
}

[[gnu::noipa]] void* INTERNAL(move)(void* block, size_t old_size, size_t size) {
  return memcpy(INTERNAL(take)(size), block, old_size < size ? old_size : size);
}

#ifdef JEMALLOC
void* my_mallocx(size_t size, int flags) { return my_je_take(size); }
void* my_rallocx(void* block, size_t size, int flags) {
  return my_je_move(block, my_je_free_default(block), size);
}
void my_sdallocx(void* block, size_t size, int flags) { my_je_free_default(block); }
size_t my_xallocx(void* block, size_t size, size_t extra, int flags) { return my_je_free_default(block); }
#else
void* mi_zalloc_aligned(size_t size, size_t alignment) { return _mi_take(size); }
void* mi_realloc_aligned(void* block, size_t size, size_t alignment) {
  return _mi_move(block, _mi_free_default(block), size);
}
void mi_free(void* block) { _mi_free_default(block); }
void* mi_expand(void* block, size_t size) { return size <= _mi_free_default(block) ? block : NULL; }
#endif
