// Polls /proc for deadlocks while the command runs. It sends no signal and stops only deadlocked threads.
#pragma once

#include <map>
#include <vector>

#include "protocol/time_budget.h"
#include "supervise/analyzer.h"
#include "target/thread_sample.h"

namespace whofreed::supervise {

class DeadlockMonitor final : public Analyzer {
 public:
  explicit DeadlockMonitor(const AnalyzerContext& context) : context_(context) {}

  void on_process_start(pid_t pid, protocol::AddressMap address_map) override {
    processes_[pid] = {.address_map = address_map};
  }
  void poll_processes() override;

 private:
  struct MonitoredProcess {
    protocol::AddressMap address_map;
    std::vector<target::ThreadSample> threads;
    std::vector<uint64_t> checked_signature;  // last wait signature that had no deadlock
    bool is_reported = false;
  };

  // Returns the newly proven deadlocks, at most one per process.
  std::vector<Finding> find_deadlocks();
  std::optional<Finding> check_for_deadlock(pid_t pid, MonitoredProcess& monitored);

  AnalyzerContext context_;
  std::map<pid_t, MonitoredProcess> processes_;
  // Polling takes at most 0.5% of the elapsed time, but happens at least every 5 seconds.
  protocol::TimeBudget poll_budget_{{.divisor = 200, .max_delay_ns = 5'000'000'000}};
};

}  // namespace whofreed::supervise
