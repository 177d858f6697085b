// Allocates each large block in a mapping of its own.
//
// A freed block is protected with its contents intact. When a new block reuses its pages, mremap moves them
// to a new address, which avoids page faults and keeps the old address inaccessible.
#pragma once

#include <cstddef>

#include "protocol/blocks.h"

namespace whofreed::agent::heap::large_mmap_allocator {

struct AllocationResult {
  protocol::PageRecord* record = nullptr;
  bool is_zeroed = false;
};

struct AllocationOptions {
  bool reuses_pages = false;  // otherwise the pages are new from the kernel, where possible
  bool has_end_guard = false;
};

AllocationResult allocate(size_t bytes, size_t alignment, AllocationOptions options);

// deallocate, remap_block and restore_block require that the caller has locked `record`.
void deallocate(protocol::PageRecord& record, bool is_guard_candidate);

// Moves the pages of `record` to a new block of `bytes` without copying, and frees `record`. On failure,
// returns null and leaves `record` unchanged.
protocol::PageRecord* remap_block(protocol::PageRecord& record, size_t bytes);

// Lowers the quarantine limit by up to `bytes` and releases the excess to the kernel. Called when small-block
// spans need more memory.
void release_to_os(size_t bytes);

// Releases the pages of all quarantined blocks. Returns whether there were any.
bool release_quarantine();

// Makes the pages of a protected block accessible again. Returns false on failure.
[[nodiscard]] bool restore_block(protocol::PageRecord& record);

}  // namespace whofreed::agent::heap::large_mmap_allocator
