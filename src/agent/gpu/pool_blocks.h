// Logs the blocks of a framework's pool, and keeps a sample of freed device blocks out of use for a while.
//
// A pool hands a freed address out again at once, after which a dangling pointer looks like a valid one.
#pragma once

#include <array>

#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu {

// `owner` is the pool's object for the block, or 0 if the free names the address.
void log_pool_allocation(const Call& call, protocol::GpuMemory memory, protocol::Range range, Word owner = 0);
void log_pool_free(const Call& call, protocol::GpuMemory memory, protocol::Range range);
// Does nothing if `owner` is unknown.
void log_owned_pool_free(const Call& call, protocol::GpuMemory memory, Word owner);

struct PoolBlock {
  protocol::Range range{};       // empty if the allocation failed or was not logged
  std::array<Word, 4> handle{};  // what the pool returned
  void (*release)(const PoolBlock& block) = nullptr;
};

// Calls `allocate` until the pool returns a block outside the quarantine, and releases the others. The pool's
// count of live bytes is then what it would have been. `on_retry_failure` undoes a repeated call that failed.
PoolBlock allocate_outside_quarantine(const Call& call, PoolBlock (*allocate)(const Call& call),
                                      void (*on_retry_failure)() = nullptr);

}  // namespace whofreed::agent::gpu
