// Tracks heap growth and allocation failures. Growth is reported while the process runs, because the
// supervisor cannot read its memory after an OOM kill.
#pragma once

#include <atomic>
#include <cstdint>

#include "protocol/blocks.h"

namespace whofreed::agent::heap::memory_usage {

// Accounts for large blocks and mmap calls. Slots are already counted in the StateHeader.
void add_mapped_bytes(int64_t delta_bytes);
// Lets the supervisor take a heap profile if usage has reached the next threshold. Call with no lock held.
void report_growth();
// Records that the calling thread failed to allocate `bytes`.
void record_allocation_failure(size_t bytes, protocol::CallSiteInfo call_site);

}  // namespace whofreed::agent::heap::memory_usage
