// Terminates the command early: at a finding with --halt, --core or --gdb, and at the timeout.
#pragma once

#include <functional>
#include <span>

#include "supervise/listener.h"
#include "supervise/process_tree.h"
#include "supervise/report_publisher.h"
#include "supervise/session_state.h"
#include "supervise/spawn.h"

namespace whofreed::supervise {

class HaltController {
 public:
  // Throws if --gdb is set and gdb is not installed.
  HaltController(SessionState& state, ReportPublisher& publisher, Listener& listener,
                 const ProcessTree& process_tree, const InheritedSignals& signals);

  // Call one of the halt functions after each new finding if this returns true.
  [[nodiscard]] bool should_halt() const;
  // Kills every process of the command.
  void halt_command();
  // First dumps core or attaches gdb, if requested, at the thread that is blocked on `request`.
  void halt_at_request(const AgentRequest& request);
  // Like halt_at_request(), for a thread that has sent no request.
  void halt_at_thread(pid_t pid, pid_t thread_id);

  // Records every thread's stack, kills the command, and adds its deadlocks or a hang.
  void handle_timeout();
  // At the timeout, `observer` gets one request for each stopped thread, before the command is killed.
  using TimeoutObserver = std::function<void(std::span<const AgentRequest>)>;
  void set_timeout_observer(TimeoutObserver observer) { timeout_observer_ = std::move(observer); }

 private:
  SessionState& state_;
  ReportPublisher& publisher_;
  Listener& listener_;
  const ProcessTree& process_tree_;
  const InheritedSignals& signals_;
  TimeoutObserver timeout_observer_;
};

}  // namespace whofreed::supervise
