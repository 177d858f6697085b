// Reads the GPU log of each process under --gpu, and turns its violations into findings.
#pragma once

#include <map>
#include <set>

#include "gpu/lifetime_checker.h"
#include "supervise/analyzer.h"

namespace whofreed::supervise {

class GpuAnalyzer final : public Analyzer {
 public:
  explicit GpuAnalyzer(const AnalyzerContext& context) : context_(context) {}

  void on_process_start(pid_t pid, protocol::AddressMap /*address_map*/) override { logs_.erase(pid); }
  void on_process_exit(pid_t pid) override { logs_.erase(pid); }
  // A fault may be the consequence of a violation that is still in the log.
  void before_request(const AgentRequest& request) override;
  [[nodiscard]] bool accepts_message(protocol::MessageType type) const override {
    return type == protocol::MessageType::kGpuRecords;
  }
  protocol::Reply handle_request(AgentRequest& request, target::Process& process) override;
  void poll_processes() override;
  void finish_analysis(int wait_status) override;

 private:
  // What the evidence of a dangling argument depends on: the kernel's name, the parameter index, the source
  // of the pointer, and whether it is the end of a live block.
  using ArgumentKey = std::tuple<protocol::DepotId, uint32_t, protocol::PointerSource, bool>;

  struct ProcessLog {
    Descriptor memory;
    Descriptor maps;
    protocol::AddressMap address_map;
    uint64_t address = 0;
    uint64_t read_bytes = 0;
    gpu::LifetimeChecker checker;
    std::set<gpu::Gap> reported_gaps;
    std::set<ArgumentKey> unproven_arguments;
  };

  // Returns false if the process can no longer be read.
  bool check_new_records(pid_t pid, ProcessLog& log);
  void report_violation(target::Process& process, ProcessLog& log, const gpu::Violation& violation);

  AnalyzerContext context_;
  std::map<pid_t, ProcessLog> logs_;
  // Added last, so that a hint never takes the place of a proof with the same fingerprint.
  std::vector<Finding> hints_;
  bool has_seen_log_ = false;
};

}  // namespace whofreed::supervise
