// The writer's side of protocol::GpuLog. The order of the records is the order that the supervisor checks.
#pragma once

#include <span>

#include "protocol/gpu_records.h"

namespace whofreed::agent::gpu {

// Sets the label and the pointer count of `record`. Blocks if the supervisor has to make space.
void append_record(protocol::GpuRecord record, std::span<const protocol::GpuPointer> pointers = {});

// Blocks until the supervisor has checked every record.
void flush_log();

// Drops all further records, and reports that as a coverage gap. Requires LockId::kGpu.
void disable_log();

}  // namespace whofreed::agent::gpu
