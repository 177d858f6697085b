// Follows the heap blocks and mappings that a driver accesses asynchronously, until they are freed.
#pragma once

#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu {

// Logs `range` as a kHost block, which is freed with the heap block or the mapping that contains it.
void log_registered_range(const Call& call, protocol::Range range);

// The same for the buffer of a queued command at `address`. A heap block is logged whole, and only once.
void log_command_buffer(const Call& call, uintptr_t address);

}  // namespace whofreed::agent::gpu
