// The instrumented heap's interface for the interceptors. A failed allocation returns null and sets errno to
// ENOMEM.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arch/caller.h"
#include "protocol/process_state.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::heap {

using arch::Caller;
using protocol::InterceptedFunction;

void* allocate(size_t bytes, Caller caller, InterceptedFunction function);
void* allocate_zeroed(size_t element_count, size_t element_size, Caller caller, InterceptedFunction function);
void* allocate_aligned(size_t bytes, size_t alignment, Caller caller);
void* reallocate(void* block, size_t bytes, Caller caller, InterceptedFunction function);
void deallocate(void* block, Caller caller, InterceptedFunction function);
size_t get_usable_size(void* block);

struct LiveBlock {
  protocol::Range range{};
  protocol::AllocationMetadata* metadata = nullptr;  // null if there is no block
};

LiveBlock find_live_block(uintptr_t address);
bool is_live_block_start(void* block);

// Returns the expired part of the quarantine, and all freed large blocks, to the kernel. Returns whether
// there was any.
bool release_free_memory();

// Reports overflows of live blocks, and writes to freed blocks that are still quarantined. Call at process
// exit. Returns false if the program's data may be corrupt, so that the process must not exit normally.
bool check_quarantine_at_exit();

}  // namespace whofreed::agent::heap
