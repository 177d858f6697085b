// Blocks outside the agent's heap: those allocated from glibc when that heap is exhausted, and those of
// another allocator.
#pragma once

#include <malloc.h>

#include <cstddef>

namespace whofreed::agent::heap::fallback_allocator {

struct GlibcFunctions {
  void* (*allocate_aligned)(size_t alignment, size_t bytes) = nullptr;
  void* (*allocate_zeroed)(size_t element_count, size_t element_size) = nullptr;
  void (*release)(void*) = nullptr;
  size_t (*get_usable_size)(void*) = nullptr;
  struct mallinfo (*get_info)() = nullptr;
  int (*set_option)(int parameter, int value) = nullptr;
};

// The first call reads libc's symbols, so it must precede their redirection to the agent.
const GlibcFunctions& get_glibc();

// The functions of a library's own malloc that the agent has replaced, or null.
struct Functions {
  void (*release)(void*) = nullptr;
  size_t (*get_usable_size)(void*) = nullptr;
};

void set_functions(const Functions& functions);

void* allocate(size_t bytes, size_t alignment, bool zero_fill);

// Returns whether `block` may belong to glibc or another allocator. If not, freeing it is an invalid free.
bool may_own_block(void* block);

void deallocate(void* block);
size_t get_usable_size(void* block);

}  // namespace whofreed::agent::heap::fallback_allocator
