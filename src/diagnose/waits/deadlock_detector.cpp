#include "diagnose/waits/deadlock_detector.h"

#include <algorithm>
#include <map>

namespace whofreed::diagnose {
namespace {

using WaitSpan = std::span<const Wait>;

// Which waits, besides those that only their owners can end, may be part of a cycle.
enum class CycleRule : uint8_t {
  kOwnersOnly,
  kAllThreadsBlocked,  // those that only another thread of the process can end
  kUnproven,           // also those that a signal handler can end
};

bool can_be_in_cycle(const Wait& wait, CycleRule rule) {
  if (!wait.is_blocked_indefinitely) return false;
  if (wait.needs_owner_to_release()) return true;
  return !wait.is_process_shared && (rule == CycleRule::kUnproven || (rule == CycleRule::kAllThreadsBlocked &&
                                                                      !wait.is_releasable_by_signal));
}

// Acquiring a lock twice is also the idiom for waiting until another thread releases it.
bool is_self_deadlock(const Wait& wait, CycleRule rule) {
  return rule == CycleRule::kAllThreadsBlocked ? wait.is_owner_confirmed : wait.needs_owner_to_release();
}

// Breadth-first search: the shortest cycle through `start_thread` contains no uninvolved thread.
std::vector<size_t> find_shortest_cycle(WaitSpan waits, size_t start_thread, CycleRule rule) {
  std::map<size_t, size_t> predecessors;
  std::vector<size_t> queue{start_thread};
  for (size_t i = 0; i < queue.size(); ++i) {
    const size_t current = queue[i];
    if (!can_be_in_cycle(waits[current], rule)) continue;
    for (const size_t owner : waits[current].owners) {
      if (owner == start_thread && (current != start_thread || is_self_deadlock(waits[current], rule))) {
        std::vector<size_t> cycle{current};
        while (cycle.front() != start_thread) cycle.insert(cycle.begin(), predecessors[cycle.front()]);
        return cycle;
      }
      if (owner != start_thread && predecessors.emplace(owner, current).second) queue.push_back(owner);
    }
  }
  return {};
}

std::optional<Deadlock> find_cycle(WaitSpan waits, CycleRule rule) {
  for (size_t start_thread = 0; start_thread < waits.size(); ++start_thread) {
    if (const std::vector<size_t> cycle = find_shortest_cycle(waits, start_thread, rule); !cycle.empty())
      return Deadlock{true, cycle, rule != CycleRule::kUnproven};
  }
  return std::nullopt;
}

std::vector<size_t> follow_wait_chain(WaitSpan waits, size_t start_thread) {
  std::vector<size_t> chain{start_thread};
  while (!waits[chain.back()].owners.empty() &&
         !std::ranges::contains(chain, waits[chain.back()].owners.front()))
    chain.push_back(waits[chain.back()].owners.front());
  return chain;
}

bool needs_other_thread(const Wait& wait) {
  return wait.is_blocked_indefinitely && !wait.is_process_shared &&
         (wait.reason.type != WaitType::kGil || !wait.owners.empty());
}

}  // namespace

std::optional<Deadlock> find_deadlock(WaitSpan waits, DeadlockCheckMode mode,
                                      const std::function<bool(size_t)>& is_in_callback) {
  if (auto cycle = find_cycle(waits, CycleRule::kOwnersOnly)) return cycle;
  const bool are_all_blocked = std::ranges::all_of(waits, needs_other_thread);
  const bool needs_proof = mode == DeadlockCheckMode::kPolling;
  if (!are_all_blocked && needs_proof) return std::nullopt;
  if (auto cycle = find_cycle(waits, CycleRule::kAllThreadsBlocked); cycle && are_all_blocked) return cycle;
  if (auto cycle = find_cycle(waits, CycleRule::kUnproven); cycle && !needs_proof) return cycle;
  if (std::ranges::any_of(waits, [](const Wait& wait) { return wait.reason.type == WaitType::kRunning; }))
    return std::nullopt;
  for (size_t i = 0; i < waits.size(); ++i) {
    if (!is_lock_wait(waits[i].reason.type) && waits[i].reason.type != WaitType::kGil) continue;
    const std::vector<size_t> chain = follow_wait_chain(waits, i);
    if (!std::ranges::all_of(chain,
                             [&](size_t thread_index) { return needs_other_thread(waits[thread_index]); }))
      continue;
    const bool is_proven = are_all_blocked && std::ranges::none_of(chain, [&](size_t thread_index) {
                             return waits[thread_index].is_releasable_by_signal;
                           });
    if (needs_proof && !is_proven) continue;
    const bool is_unsatisfiable =
        waits[i].reason.type == WaitType::kGil || (waits[i].is_orphaned && waits[i].is_owner_confirmed);
    if ((are_all_blocked && is_unsatisfiable) || is_in_callback(i)) return Deadlock{false, chain, is_proven};
  }
  return std::nullopt;
}

}  // namespace whofreed::diagnose
