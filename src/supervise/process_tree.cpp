#include "supervise/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <format>
#include <map>
#include <thread>

#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

ProcessTree::ProcessTree() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::vector<pid_t> existing_descendants = list_descendants();
  inherited_pids_.insert(existing_descendants.begin(), existing_descendants.end());
}

std::vector<pid_t> ProcessTree::list_descendants() const {
  if (!has_children()) return {};
  std::multimap<pid_t, pid_t> children_by_parent;
  for (const pid_t pid : target::list_numeric_entries("/proc")) {
    const target::TaskStatus status = target::read_task_status(std::format("/proc/{}", pid));
    // A process whose main thread has exited has state Z while its other threads still run.
    const bool has_terminated =
        status.state == 'X' || (status.state == 'Z' && target::list_thread_ids(pid).size() <= 1);
    if (!has_terminated && !inherited_pids_.contains(pid)) children_by_parent.emplace(status.parent_pid, pid);
  }
  std::vector<pid_t> descendants{getpid()};
  for (size_t i = 0; i < descendants.size(); ++i) {
    const auto [first, last] = children_by_parent.equal_range(descendants[i]);
    std::for_each(first, last, [&](const auto& child) { descendants.push_back(child.second); });
    children_by_parent.erase(first, last);
  }
  descendants.erase(descendants.begin());
  return descendants;
}

bool ProcessTree::has_descendant(pid_t pid) const { return std::ranges::contains(list_descendants(), pid); }

void ProcessTree::kill_descendants() const {
  using namespace std::chrono_literals;
  // A descendant may fork between the listing and the kill, so repeat. `deadline` bounds the loop if one
  // cannot be killed.
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  for (bool has_killed_any = true; has_killed_any && std::chrono::steady_clock::now() < deadline;) {
    has_killed_any = false;
    for (const pid_t pid : list_descendants()) has_killed_any = kill(pid, SIGKILL) == 0 || has_killed_any;
    if (has_killed_any) std::this_thread::sleep_for(2ms);
  }
}

}  // namespace whofreed::supervise
