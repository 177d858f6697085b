// Records which processes were instrumented, and what whofreed could not observe.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "finding/finding.h"
#include "protocol/messages.h"

namespace whofreed::supervise {

class CoverageTracker {
 public:
  void add_instrumented_process(pid_t pid) { instrumented_pids_.insert(pid); }
  void add_allocations(protocol::AllocationCounts counts) {
    allocation_counts_.total += counts.total;
    allocation_counts_.guarded += counts.guarded;
  }
  // Ignores an empty or duplicate `description`.
  void add_gap(const std::string& description);
  // Adds a gap for each of `pids`, which are still running after the command has terminated.
  void add_surviving_processes(const std::vector<pid_t>& pids);

  [[nodiscard]] const std::set<pid_t>& get_instrumented_pids() const { return instrumented_pids_; }
  [[nodiscard]] Coverage make_coverage() const {
    return {.processes = instrumented_pids_.size(),
            .unwatched = gaps_,
            .allocations = allocation_counts_.total,
            .guarded_allocations = allocation_counts_.guarded};
  }

 private:
  std::set<pid_t> instrumented_pids_;
  std::vector<std::string> gaps_;
  protocol::AllocationCounts allocation_counts_;
};

}  // namespace whofreed::supervise
