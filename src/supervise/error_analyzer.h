// Turns the faults, invalid frees, failed checks and crashes that agents report into findings.
#pragma once

#include "diagnose/message_analyzer.h"
#include "supervise/analyzer.h"
#include "supervise/oom_monitor.h"

namespace whofreed::supervise {

class ErrorAnalyzer final : public Analyzer {
 public:
  ErrorAnalyzer(const AnalyzerContext& context, const OomMonitor& oom_monitor)
      : context_(context), oom_monitor_(oom_monitor) {}

  [[nodiscard]] bool accepts_message(protocol::MessageType type) const override;
  protocol::Reply handle_request(AgentRequest& request, target::Process& process) override;
  void finish_analysis(int wait_status) override;

 private:
  void handle_finding(const diagnose::AnalysisResult& result, const target::Process& process,
                      const AgentRequest& request);

  AnalyzerContext context_;
  const OomMonitor& oom_monitor_;
  bool has_agent_reported_crash_ = false;
};

}  // namespace whofreed::supervise
