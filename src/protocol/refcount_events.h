// The records of reference count changes that the agent's watchpoints write.
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/blocks.h"

namespace whofreed::protocol {

// One change of the reference count of an object with a watchpoint.
struct RefcountEvent {
  uint64_t block;
  CallSiteInfo call_site;
  CallSiteInfo referrer_site;  // allocation site of the referrer whose deallocation made the change
  int32_t refcount;
  int16_t delta;
  uint8_t gil_held;
  uint8_t padding;
};
static_assert(sizeof(RefcountEvent) == 32);
inline constexpr size_t kRefcountEventCapacity = size_t{1} << 16;

// The net change per stack. A static object's reference count changes millions of times, too often to log
// each event.
struct RefcountDelta {
  CallSiteInfo call_site;
  int64_t delta;
  uint64_t last_sequence_number;
};
static_assert(sizeof(RefcountDelta) == 24);
inline constexpr size_t kRefcountDeltaCapacity = size_t{1} << 16;

}  // namespace whofreed::protocol
