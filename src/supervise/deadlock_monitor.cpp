#include "supervise/deadlock_monitor.h"

#include <algorithm>

#include "diagnose/process_snapshot.h"
#include "diagnose/waits/wait_decoder.h"
#include "target/live_threads.h"
#include "target/thread_stop.h"

namespace whofreed::supervise {
namespace {

using target::ThreadSample;

// Returns a value that changes whenever the waits of `threads` change. It is empty if no thread is blocked
// indefinitely, which rules out a deadlock.
std::vector<uint64_t> compute_wait_signature(const std::vector<ThreadSample>& threads) {
  std::vector<uint64_t> signature;
  bool has_blocked_thread = false;
  for (const ThreadSample& thread : threads) {
    const bool is_blocked = thread.is_unchanged && diagnose::is_in_untimed_futex_wait(thread);
    has_blocked_thread = has_blocked_thread || is_blocked;
    signature.insert(signature.end(), {thread.system_call ? thread.system_call->arguments[0] : 0,
                                       is_blocked ? thread.context_switch_count + 1 : 0});
  }
  return has_blocked_thread ? signature : std::vector<uint64_t>{};
}

}  // namespace

std::optional<Finding> DeadlockMonitor::check_for_deadlock(pid_t pid, MonitoredProcess& monitored) {
  const Descriptor memory_file = target::open_process_file(pid, "mem");
  const Descriptor maps_file = target::open_process_file(pid, "maps");
  if (!memory_file || !maps_file) return std::nullopt;
  const target::LiveMemory memory(memory_file.get());
  target::Process process(pid, memory, maps_file.get(), monitored.address_map, context_.state.symbolizer);
  target::find_thread_pointers(memory, monitored.threads);
  diagnose::ProcessSnapshot snapshot(process, monitored.threads);
  const auto deadlock = snapshot.detect_deadlock(diagnose::DeadlockCheckMode::kPolling);
  if (!deadlock) return std::nullopt;
  // The lock owners were read from a running process. They are valid only if a second sample shows that the
  // threads have not been scheduled since.
  monitored.checked_signature.clear();
  resample_threads(pid, monitored.threads);
  target::find_thread_pointers(memory, monitored.threads);
  const auto confirmed_deadlock = diagnose::ProcessSnapshot(process, monitored.threads)
                                      .detect_deadlock(diagnose::DeadlockCheckMode::kPolling);
  if (!confirmed_deadlock || confirmed_deadlock->thread_indices != deadlock->thread_indices)
    return std::nullopt;
  // Stopping the deadlocked threads to read their registers is safe, because they can never resume.
  std::vector<ThreadSample> deadlocked_threads;
  for (size_t i = 0; i < monitored.threads.size(); ++i) {
    if (!deadlock->is_cycle || std::ranges::contains(deadlock->thread_indices, i))
      deadlocked_threads.push_back(monitored.threads[i]);
  }
  {
    const target::ThreadStop thread_stop(deadlocked_threads);
    snapshot.update_stacks_from_registers(deadlocked_threads);
  }
  return snapshot.make_deadlock_finding(*deadlock);
}

std::vector<Finding> DeadlockMonitor::find_deadlocks() {
  const protocol::TimeBudget::ScopedTimer timer(poll_budget_, CLOCK_MONOTONIC);
  std::vector<Finding> findings;
  for (auto& [pid, monitored] : processes_) {
    if (monitored.is_reported) continue;
    resample_threads(pid, monitored.threads);
    std::vector<uint64_t> signature = compute_wait_signature(monitored.threads);
    if (signature.empty() || signature == monitored.checked_signature) continue;
    monitored.checked_signature = std::move(signature);
    std::optional<Finding> finding = check_for_deadlock(pid, monitored);
    monitored.is_reported = finding.has_value();
    if (finding) findings.push_back(std::move(*finding));
  }
  std::erase_if(processes_, [](const auto& entry) { return entry.second.threads.empty(); });
  return findings;
}

void DeadlockMonitor::poll_processes() {
  if (!poll_budget_.is_available()) return;
  for (Finding& deadlock : find_deadlocks()) {
    const pid_t pid = deadlock.process;
    const pid_t thread_id = deadlock.events.front().thread_id;
    if (context_.publisher.add_finding(std::move(deadlock)) && context_.halt_controller.should_halt())
      context_.halt_controller.halt_at_thread(pid, thread_id);
  }
}

}  // namespace whofreed::supervise
