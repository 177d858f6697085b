// The inaccessible page after a block's pages, at which an overflow of that block or an underflow of the next
// one faults.
#pragma once

#include "protocol/blocks.h"

namespace whofreed::agent::heap::end_guards {

// Returns whether `address` is in the end guard of `record`, and that guard is in place.
bool contains(const protocol::PageRecord& record, uintptr_t address);

// Makes the page accessible until the slot is reused, so that the program can continue.
void remove_guard(protocol::PageRecord& record);

// Call before the kernel may access up to `max_bytes` at `address`. A guard page would only shorten the
// transfer or fail it, so the guard is removed and the redzone detects a write instead.
void prepare_kernel_access(uintptr_t address, size_t max_bytes);

}  // namespace whofreed::agent::heap::end_guards
