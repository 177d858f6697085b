// Scans a process for leaks on behalf of the analyzers.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "diagnose/leaks/leak.h"
#include "supervise/listener.h"
#include "supervise/session_state.h"

namespace whofreed::supervise {

class LeakScanner {
 public:
  LeakScanner(SessionState& state, Listener& listener) : state_(state), listener_(listener) {}

  // Stops the other threads of the sender of `request` during the scan. If the scan fails, adds a coverage
  // gap and returns nullopt.
  std::optional<std::vector<diagnose::Leak>> find_leaks(const AgentRequest& request);
  // For a process whose `threads` are already stopped.
  std::optional<std::vector<diagnose::Leak>> find_leaks(const AgentRequest& request,
                                                        std::span<const target::ThreadSample> threads);

  void ignore_inherited_sites(pid_t pid, protocol::DepotId fork_depot_id) {
    groupers_[pid].ignore_inherited_sites(fork_depot_id);
  }
  // Call when `pid` terminates or executes another program.
  void invalidate_process(pid_t pid) { groupers_.erase(pid); }

 private:
  SessionState& state_;
  Listener& listener_;
  std::map<pid_t, diagnose::LeakGrouper> groupers_;
};

}  // namespace whofreed::supervise
