// A snapshot of all threads of one process, with their waits and stacks.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnose/causes/cause.h"
#include "diagnose/waits/deadlock_detector.h"
#include "diagnose/waits/thread_activity.h"
#include "runtimes/cpython/supervisor/python_threads.h"
#include "target/process.h"

namespace whofreed::diagnose {

class ProcessSnapshot {
 public:
  // Decodes the waits. Stacks are unwound and symbolized lazily.
  ProcessSnapshot(target::Process& process, std::vector<target::ThreadSample> threads);
  ProcessSnapshot(const ProcessSnapshot&) = delete;
  ProcessSnapshot& operator=(const ProcessSnapshot&) = delete;
  ~ProcessSnapshot() = default;

  // Unwinds every stack now, so that the process can resume.
  void capture_stacks();
  // Unwinds `stopped_threads` again with their full register sets, replacing the heuristic stacks. The
  // threads must not have run since the snapshot.
  void update_stacks_from_registers(const std::vector<target::ThreadSample>& stopped_threads);
  [[nodiscard]] std::optional<Deadlock> detect_deadlock(DeadlockCheckMode mode);
  Finding make_deadlock_finding(const Deadlock& deadlock);
  // Returns the fork or the library conflict behind the wait of any thread.
  Cause find_hang_cause();
  std::vector<ThreadDescription> describe_threads();
  // Returns one event per thread, with the thread's wait in `detail`.
  std::vector<Event> get_thread_events();
  // Returns one sentence on the GIL and one on the garbage collector.
  [[nodiscard]] std::vector<std::string> describe_interpreter_state() const;
  [[nodiscard]] uint64_t get_python_thread_state(size_t thread_index) const {
    return python_threads_.get_thread_state(thread_index);
  }

 private:
  Cause find_cause(std::span<const size_t> thread_indices, bool is_deadlock);
  const target::RawStack& get_stack(size_t thread_index);
  const ThreadDescription& describe_thread(size_t thread_index);

  target::Process& process_;
  std::vector<target::ThreadSample> threads_;
  target::PythonThreads python_threads_;
  std::vector<Wait> waits_;
  std::optional<size_t> gil_owner_;
  std::optional<bool> is_collecting_;
  std::vector<Thread> identities_;
  std::vector<bool> agent_collecting_flags_;  // per thread, from the agent's record
  std::vector<std::optional<target::RawStack>> stacks_;
  std::vector<std::optional<ThreadDescription>> descriptions_;
};

}  // namespace whofreed::diagnose
