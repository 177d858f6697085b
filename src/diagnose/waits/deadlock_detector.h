// Searches the wait-for graph of a process for a deadlock.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "diagnose/waits/wait.h"

namespace whofreed::diagnose {

struct Deadlock {
  bool is_cycle = false;               // the last thread waits for the first
  std::vector<size_t> thread_indices;  // each thread waits for the next, as far as owners are known
  bool is_proven = true;               // false: another thread or a signal handler could still end a wait
};

enum class DeadlockCheckMode : uint8_t { kPolling, kAfterTimeout };

// `is_in_callback` returns whether a thread is inside a finalizer or a native callback. It is called only as
// a last resort, so it may be expensive.
std::optional<Deadlock> find_deadlock(std::span<const Wait> waits, DeadlockCheckMode mode,
                                      const std::function<bool(size_t)>& is_in_callback);

}  // namespace whofreed::diagnose
