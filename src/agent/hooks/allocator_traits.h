// The properties of a loaded module that distinguish an allocator from other code that maps memory.
#pragma once

#include "agent/base/elf_image.h"

namespace whofreed::agent::hooks {

struct AllocatorTraits {
  // Returns pages to the kernel and has per-thread state, as every scalable allocator does.
  bool has_thread_caches = false;
  // A library that imports no heap function, and is no wrapper of file mappings.
  bool avoids_malloc = false;
  // Imports __sbrk, which a module needs only to interpose sbrk for its own heap.
  bool interposes_sbrk = false;
  // Rust's default global allocator calls posix_memalign, and the rest of its standard library does not.
  bool lacks_aligned_malloc = false;
  bool may_be_rust = false;
};

// `image` must be relocated. Requires LockId::kImports.
AllocatorTraits read_allocator_traits(const ElfImage& image);

// These two read much of the module, so test AllocatorTraits first.
bool contains_rust_code(const ElfImage& image);
// True for a language runtime that exports a name such as `rb_gc_start`, `GC_malloc` or `*GarbageCollect*`.
bool exports_garbage_collector(const ElfImage& image);

size_t compute_zero_initialized_bytes(const ElfImage& image);

}  // namespace whofreed::agent::hooks
