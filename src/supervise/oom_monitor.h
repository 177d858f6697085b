// Samples each process's RSS and detects OOM kills, so that a killed process has a memory history to report.
#pragma once

#include <chrono>
#include <map>
#include <vector>

#include "diagnose/kinds/out_of_memory.h"
#include "supervise/analyzer.h"
#include "supervise/cgroups.h"
#include "supervise/leak_scanner.h"

namespace whofreed::supervise {

class OomMonitor final : public Analyzer {
 public:
  OomMonitor(const AnalyzerContext& context, LeakScanner& leak_scanner)
      : context_(context), leak_scanner_(leak_scanner) {}

  void on_process_start(pid_t pid, protocol::AddressMap address_map) override;
  void on_process_exit(pid_t pid) override { processes_.erase(pid); }
  [[nodiscard]] bool accepts_message(protocol::MessageType type) const override {
    return type == protocol::MessageType::kHeapGrowth;
  }
  // Replies with the heap size at which the agent should send its next request.
  protocol::Reply handle_request(AgentRequest& request, target::Process& process) override;
  void poll_processes() override;
  void finish_analysis(int /*wait_status*/) override { poll_processes(); }

  // Adds the memory samples and the leaks to the `finding` of a process that failed to allocate, and is
  // blocked on `request`.
  void complete_finding(Finding& finding, const AgentRequest& request) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct CgroupState {
    MemoryCgroup cgroup;
    uint64_t oom_kill_count = 0;
  };
  struct MonitoredProcess {
    diagnose::MemoryUsageHistory history;
    std::optional<std::vector<diagnose::Leak>> leaks;  // of the last scan
    std::string cgroup_membership;
    uint64_t resident_bytes = 0;
    uint64_t scanned_resident_bytes = 0;  // at the last scan for leaks
  };

  // Returns false if the process has terminated or is exiting.
  bool sample_process(MonitoredProcess& monitored);
  // Returns the processes that were OOM-killed since the last call. It is not rate-limited,
  // because a kill is attributed only to a process that terminated in the same interval.
  std::vector<MonitoredProcess> find_oom_kills();

  AnalyzerContext context_;
  LeakScanner& leak_scanner_;
  Clock::time_point start_time_ = Clock::now();
  std::map<pid_t, MonitoredProcess> processes_;
  std::map<std::string, CgroupState> cgroups_;
};

}  // namespace whofreed::supervise
