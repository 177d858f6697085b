// Reports leaks under --leaks: when a process exits or is told to terminate, at its checkpoints, and at the
// timeout.
#pragma once

#include <map>
#include <set>
#include <string>

#include "supervise/analyzer.h"
#include "supervise/leak_scanner.h"

namespace whofreed::supervise {

class LeakAnalyzer final : public Analyzer {
 public:
  LeakAnalyzer(const AnalyzerContext& context, LeakScanner& scanner);

  void on_process_start(pid_t pid, protocol::AddressMap /*address_map*/) override { erase_process(pid); }
  void on_process_exit(pid_t pid) override { erase_process(pid); }
  [[nodiscard]] bool accepts_message(protocol::MessageType type) const override {
    return type == protocol::MessageType::kLeakCheck;
  }
  protocol::Reply handle_request(AgentRequest& request, target::Process& process) override;
  void finish_analysis(int wait_status) override;

 private:
  struct CheckedProcess {
    std::map<std::string, target::LossCounts> checkpoint_counts;  // by Leak::location_key
    std::set<std::string> reported_locations;
    bool has_final_check = false;
  };

  void erase_process(pid_t pid);
  // Each returns the leaks that are to be reported.
  std::vector<diagnose::Leak> run_checkpoint(const AgentRequest& request);
  std::vector<diagnose::Leak> run_final_check(const AgentRequest& request,
                                              std::span<const target::ThreadSample> stopped_threads);
  void check_at_timeout(std::span<const AgentRequest> responses);
  // Returns whether there is a new finding that is not suppressed.
  bool report_leaks(std::span<const diagnose::Leak> leaks, const target::ProcessIdentity& process,
                    const std::string& label);

  AnalyzerContext context_;
  LeakScanner& scanner_;
  std::map<pid_t, CheckedProcess> processes_;
  bool is_command_checked_ = false;
};

}  // namespace whofreed::supervise
