// What the lifetime checker reports, before any stack is symbolized.
#pragma once

#include <optional>

#include "gpu/block.h"

namespace whofreed::gpu {

enum class ViolationType : uint8_t {
  kFreedWhileQueued,  // reused on one stream while a use on another is not ordered before that
  kDanglingPointer,   // work was submitted with a pointer into a freed block
  kGraphReplay,       // a graph was launched after a block that it names was freed
  kHostBuffer,        // host memory was freed or recycled before a transfer completed
};

struct Violation {
  ViolationType type{};
  Lifetime lifetime;
  protocol::GpuRecord use;                   // for kGraphReplay, the graph's launch
  std::optional<protocol::GpuRecord> reuse;  // the allocation that received the memory
  bool is_displaced = false;                 // the quarantine gave `reuse` other memory

  // For kFreedWhileQueued, the new block's first operation. For kGraphReplay, the captured one.
  std::optional<protocol::GpuRecord> related_operation;

  // For kDanglingPointer.
  protocol::GpuPointer pointer;
  bool is_end_of_live_block = false;  // the pointer is also a valid one past the end of a neighbor
};

// Something that the checker had to assume correct.
enum class ModelGap : uint8_t { kUnmodeledOrdering, kUnknownEvent, kEditedGraph, kPrivatePool };

struct Gap {
  ModelGap type{};
  protocol::DepotId function_name = 0;

  auto operator<=>(const Gap&) const = default;
};

}  // namespace whofreed::gpu
