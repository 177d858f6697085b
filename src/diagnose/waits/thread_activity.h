// What one thread is doing, independently of the snapshot that it came from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/waits/wait.h"
#include "finding/finding.h"

namespace whofreed::diagnose {

struct ThreadActivity {
  WaitReason reason;
  std::vector<std::optional<Thread>> owners;  // nullopt stands for the waiting thread itself
  bool is_owner_confirmed = true;             // as in Wait
  bool is_orphaned = false;                   // as in Wait
  bool holds_gil = false;
  bool is_collecting = false;  // inside a garbage collection

  bool operator==(const ThreadActivity&) const = default;
};

struct ThreadDescription {
  Event event;
  ThreadActivity activity;
};

// Returns a verb phrase such as `waits for a mutex that thread 2 holds`, or an empty string for kUnknown.
std::string format_wait(const ThreadActivity& activity);

// Like format_wait(), but also mentions the GIL and a garbage collection.
std::string format_activity(const ThreadActivity& activity);

}  // namespace whofreed::diagnose
