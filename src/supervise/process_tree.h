// Tracks the command's processes. The supervisor is a subreaper, so orphans remain its descendants.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace whofreed::supervise {

class ProcessTree {
 public:
  // Must be constructed before the command starts.
  ProcessTree();

  // Lists parents before their children, and excludes zombies.
  [[nodiscard]] std::vector<pid_t> list_descendants() const;
  [[nodiscard]] bool has_descendant(pid_t pid) const;

  // Sends SIGKILL to each descendant by pid, and waits up to 5 seconds for all of them to terminate.
  void kill_descendants() const;

 private:
  // Children inherited from a shell that called exec on whofreed. They must not be killed.
  std::set<pid_t> inherited_pids_;
};

}  // namespace whofreed::supervise
