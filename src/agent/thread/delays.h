// Delay injection for a hunt. Threads still run in parallel; each only sleeps occasionally, as the scheduler
// of a loaded machine could make it do at any instruction.
#pragma once

#include <cstdint>

#include "agent/base/process.h"

namespace whofreed::agent::inline thread {

enum class DelayPoint : uint8_t {
  kThreadStart,
  kThreadCreated,
  kLock,
  kHeap,
  kCrossThreadFree,  // free of a block that another thread allocated
};

// Returns whether another thread has reached a DelayPoint within kPeerIdleTimeoutNs.
bool has_active_peer_threads();
void inject_delay(DelayPoint point, uintptr_t return_address);

inline void inject_delay_if_enabled(DelayPoint point, uintptr_t return_address) {
  if (process.settings.delays != 0) [[unlikely]] {
    inject_delay(point, return_address);
  }
}

}  // namespace whofreed::agent::inline thread
