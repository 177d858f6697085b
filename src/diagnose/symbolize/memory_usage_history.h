// The memory usage of a process, kept so that it can be symbolized after the process has been killed.
#pragma once

#include <optional>
#include <vector>

#include "target/heap_profile.h"

namespace whofreed::diagnose {

// Memory measurements collected while the process was running.
struct MemoryUsageHistory {
  target::ProcessIdentity process;
  std::vector<MemorySample> rss_samples;
  std::optional<target::HeapProfile> heap_profile;
  std::optional<uint64_t> cgroup_limit;  // in bytes
};

// Returns one event per entry of `history.heap_profile->largest_sites`, or none if there is no profile.
std::vector<Event> symbolize_largest_sites(const MemoryUsageHistory& history, target::Symbolizer& symbolizer);

}  // namespace whofreed::diagnose
