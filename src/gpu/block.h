// A block of memory that GPU work can name, with the queued work that may still access it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/ordering_model.h"
#include "protocol/gpu_records.h"
#include "protocol/process_state.h"

namespace whofreed::gpu {

// One submitted kernel, copy or command.
struct Use {
  protocol::GpuRecord record;
  Timestamp timestamp;
};

struct Lifetime {
  protocol::GpuRecord allocation;
  std::optional<protocol::GpuRecord> free;

  [[nodiscard]] protocol::Range get_range() const { return {allocation.handle, allocation.size}; }
};

// A use of a freed block that may still be running in `range`.
struct Hazard {
  protocol::Range range;
  Lifetime lifetime;
  Use use;
};

struct Block;

// The part of a block that no later allocation has replaced.
struct Extent {
  protocol::Range range;
  std::shared_ptr<Block> block;
};

struct Block {
  Lifetime lifetime;
  std::optional<protocol::GpuRecord> reuse;  // the first allocation that the freed memory was given to
  bool is_displaced = false;                 // the quarantine gave that allocation other memory
  bool is_exposed = false;                   // the program obtained the start address as an integer
  bool is_private = false;                   // part of a graph's private pool, and therefore not checked
  std::vector<Use> uses;                     // the latest on each timeline
  std::vector<Hazard> hazards;               // inherited from earlier blocks, until the first use
  std::vector<Extent> replaced_extents;      // kept until the first use, to undo a displaced allocation
};

}  // namespace whofreed::gpu
