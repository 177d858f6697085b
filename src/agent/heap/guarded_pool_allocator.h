// Allocates small blocks on dedicated pages, which are protected on free so that any access faults. The last
// page of each slot is an end guard.
#pragma once

#include <cstddef>

#include "protocol/blocks.h"

namespace whofreed::agent::heap::guarded_pool_allocator {

// Returns null if the block is too large for this allocator or the limit on live guarded pages is reached.
protocol::PageRecord* allocate(size_t bytes, size_t alignment);

// The caller must have locked `record` and updated its metadata.
void deallocate(protocol::PageRecord& record);

// Removes the guard from `record`, which the caller must have locked, and restores the block's contents.
// Returns false if they are lost.
[[nodiscard]] bool restore_block(protocol::PageRecord& record);

// Makes the last page of the slot accessible. `guard` is its previous state. Returns false on failure.
bool unprotect_end_page(protocol::PageRecord& record, protocol::EndGuard guard);

}  // namespace whofreed::agent::heap::guarded_pool_allocator
