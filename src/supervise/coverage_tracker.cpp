#include "supervise/coverage_tracker.h"

#include <algorithm>
#include <format>

#include "target/process.h"

namespace whofreed::supervise {

void CoverageTracker::add_gap(const std::string& description) {
  constexpr size_t kMaxGaps = 50;
  if (!description.empty() && gaps_.size() < kMaxGaps && !std::ranges::contains(gaps_, description))
    gaps_.push_back(description);
}

void CoverageTracker::add_surviving_processes(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    add_gap(std::format("Process {} ({}) is still running, and is no longer supervised.", pid,
                        target::read_command_name(std::format("/proc/{}", pid))));
  }
}

}  // namespace whofreed::supervise
