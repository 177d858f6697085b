// Executes hunt runs, each in a separate supervisor process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <list>
#include <optional>

#include "hunt/run_config.h"
#include "os/descriptor.h"
#include "supervise/process_tree.h"

namespace whofreed::hunt {

using Clock = std::chrono::steady_clock;

struct RunResult {
  RunConfig config;
  Report report;
  double elapsed_seconds = 0;
};

class WorkerPool {
 public:
  WorkerPool();
  ~WorkerPool() { stop_all(); }
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  [[nodiscard]] size_t get_running_count() const { return running_workers_.size(); }
  [[nodiscard]] bool has_exact_run() const;

  // Returns the termination signal that was received, or 0.
  [[nodiscard]] int get_interrupt_signal() const { return interrupt_signal_; }

  // The command's standard streams are redirected to /dev/null.
  void start_worker(const RunConfig& run_config, const config::Settings& settings);

  // Returns nullopt at `deadline` or on a termination signal. Rethrows a worker's error as LaunchError.
  std::optional<RunResult> wait_for_result(Clock::time_point deadline);

  // Also kills any processes that the runs left behind.
  void stop_all();

 private:
  struct Worker {
    RunConfig config;
    Clock::time_point start_time;
    pid_t pid;
    Descriptor result_reader;
    std::string output;
  };

  static RunResult reap_worker(Worker& worker);

  supervise::ProcessTree process_tree_;
  sigset_t original_signal_mask_{};
  Descriptor signal_fd_;
  int interrupt_signal_ = 0;
  std::list<Worker> running_workers_;
};

}  // namespace whofreed::hunt
