// The interface of a source of findings. make_analyzers() in session.cpp lists the implementations.
#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "supervise/halt_controller.h"
#include "supervise/listener.h"
#include "supervise/report_publisher.h"
#include "supervise/session_state.h"
#include "target/process.h"

namespace whofreed::supervise {

// An analyzer adds findings with `publisher.add_finding` and coverage gaps with `state.coverage.add_gap`.
struct AnalyzerContext {
  SessionState& state;
  ReportPublisher& publisher;
  HaltController& halt_controller;
};

class Analyzer {
 public:
  Analyzer() = default;
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;
  virtual ~Analyzer() = default;

  // Called after each fork and each exec. `address_map` is empty if the process has no agent.
  virtual void on_process_start(pid_t /*pid*/, protocol::AddressMap /*address_map*/) {}
  // Called when a process is known to terminate other than by SIGKILL. It may be called more than once, and
  // for a `pid` that was never started.
  virtual void on_process_exit(pid_t /*pid*/) {}

  // Called for every message, before it is handled.
  virtual void before_request(const AgentRequest& /*request*/) {}
  // At most one analyzer may accept each type.
  [[nodiscard]] virtual bool accepts_message(protocol::MessageType /*type*/) const { return false; }
  // Returns the reply to an accepted message, whose sender is blocked. `request.descriptors` holds the `mem`
  // and `maps` files that `process` reads. To read the process later, move them out and keep them open.
  virtual protocol::Reply handle_request(AgentRequest& /*request*/, target::Process& /*process*/) {
    return {};
  }

  // Called at each monitoring interval while the command runs.
  virtual void poll_processes() {}
  // Called once, after the command has terminated with `wait_status` and the last message has been handled.
  virtual void finish_analysis(int /*wait_status*/) {}
};

using AnalyzerList = std::vector<std::unique_ptr<Analyzer>>;

}  // namespace whofreed::supervise
