// Replaces every function that glibc's "Replacing malloc" lists, with glibc's behavior for edge cases.
#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "agent/base/pages.h"
#include "agent/base/real.h"
#include "agent/heap/heap.h"

namespace whofreed::agent::hooks {

using arch::Caller;
using arch::get_caller;
using protocol::InterceptedFunction;

namespace {

void* fail_with_errno(int error) {
  errno = error;
  return nullptr;
}

void* reallocate_block(void* block, size_t size, Caller caller) {
  if (block == nullptr || size != 0)
    return heap::reallocate(block, size, caller, InterceptedFunction::kRealloc);
  heap::deallocate(block, caller, InterceptedFunction::kRealloc);
  return nullptr;
}

void* allocate_aligned_block(size_t alignment, size_t size, Caller caller) {
  if (alignment > (SIZE_MAX / 2) + 1) return fail_with_errno(EINVAL);
  return heap::allocate_aligned(size, std::bit_ceil(alignment), caller);
}

}  // namespace

WHOFREED_HOOK void* malloc(size_t size) noexcept {
  return heap::allocate(size, get_caller(), InterceptedFunction::kMalloc);
}

WHOFREED_HOOK void free(void* block) noexcept {
  heap::deallocate(block, get_caller(), InterceptedFunction::kFree);
}

WHOFREED_HOOK void* calloc(size_t element_count, size_t element_size) noexcept {
  return heap::allocate_zeroed(element_count, element_size, get_caller(), InterceptedFunction::kCalloc);
}

WHOFREED_HOOK void* realloc(void* block, size_t size) noexcept {
  return reallocate_block(block, size, get_caller());
}

WHOFREED_HOOK void* reallocarray(void* block, size_t element_count, size_t element_size) noexcept {
  size_t size = 0;
  return __builtin_mul_overflow(element_count, element_size, &size)
             ? fail_with_errno(ENOMEM)
             : reallocate_block(block, size, get_caller());
}

WHOFREED_HOOK void* memalign(size_t alignment, size_t size) noexcept {
  return allocate_aligned_block(alignment, size, get_caller());
}

WHOFREED_HOOK void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate_aligned_block(alignment, size, get_caller());
}

WHOFREED_HOOK int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* block = allocate_aligned_block(alignment, size, get_caller());
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

WHOFREED_HOOK void* valloc(size_t size) noexcept {
  return allocate_aligned_block(kPageSize, size, get_caller());
}

WHOFREED_HOOK void* pvalloc(size_t size) noexcept {
  return size > SIZE_MAX - kPageSize
             ? fail_with_errno(ENOMEM)
             : allocate_aligned_block(kPageSize, round_up(size, kPageSize), get_caller());
}

WHOFREED_HOOK size_t malloc_usable_size(void* block) noexcept { return heap::get_usable_size(block); }

// A wrapper of malloc calls these to reach glibc's, and old binaries call cfree.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif
WHOFREED_HOOK [[gnu::alias("malloc")]] void* __libc_malloc(size_t) noexcept;
WHOFREED_HOOK [[gnu::alias("free")]] void __libc_free(void*) noexcept;
WHOFREED_HOOK [[gnu::alias("free")]] void cfree(void*) noexcept;
WHOFREED_HOOK [[gnu::alias("calloc")]] void* __libc_calloc(size_t, size_t) noexcept;
WHOFREED_HOOK [[gnu::alias("realloc")]] void* __libc_realloc(void*, size_t) noexcept;
WHOFREED_HOOK [[gnu::alias("memalign")]] void* __libc_memalign(size_t, size_t) noexcept;
WHOFREED_HOOK [[gnu::alias("valloc")]] void* __libc_valloc(size_t) noexcept;
WHOFREED_HOOK [[gnu::alias("pvalloc")]] void* __libc_pvalloc(size_t) noexcept;

}  // namespace whofreed::agent::hooks
