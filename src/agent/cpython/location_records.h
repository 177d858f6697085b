// Stores the depot records of a Python stack: an ActivationRecord, and a LocationRecord for its innermost
// line.
#pragma once

#include <array>
#include <cstdint>

#include "agent/stacks/stack_depot.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::cpython {

// The frames that one walk kept, innermost first.
struct FrameBuffer {
  static constexpr size_t kMaxFrames = 48;

  stacks::RecordHash hash{stacks::RecordKind::kLocation};
  protocol::ActivationRecord header{};
  uint32_t flags = 0;
  size_t link_count = 0;  // links of the frame list that the walk followed
  std::array<protocol::ManagedFrame, kMaxFrames> frames;
};

// Both return the LocationRecord, with ManagedLocation flags as the payload.
stacks::depot::RecordHandle store_frames(const FrameBuffer& frame_buffer, bool is_mixed);
// Stores nothing, and returns kPending, if the activation is new and `is_mixed` must be determined first.
stacks::depot::RecordHandle try_store_location(const FrameBuffer& frame_buffer);

}  // namespace whofreed::agent::cpython
