#include "supervise/halt_controller.h"

#include "diagnose/diagnoses.h"
#include "supervise/halt_actions.h"
#include "supervise/thread_dump.h"

namespace whofreed::supervise {

HaltController::HaltController(SessionState& state, ReportPublisher& publisher, Listener& listener,
                               const ProcessTree& process_tree, const InheritedSignals& signals)
    : state_(state),
      publisher_(publisher),
      listener_(listener),
      process_tree_(process_tree),
      signals_(signals) {
  if (state.settings.attach_debugger) require_debugger();
}

bool HaltController::should_halt() const {
  const config::Settings& settings = state_.settings;
  return settings.halt || settings.dump_core || settings.attach_debugger;
}

void HaltController::halt_command() {
  state_.outcome.halted = true;
  process_tree_.kill_descendants();
}

void HaltController::halt_at_request(const AgentRequest& request) {
  if (state_.settings.dump_core) publisher_.emit_notice(dump_core(request));
  if (state_.settings.attach_debugger) attach_debugger(request, signals_);
  halt_command();
}

void HaltController::halt_at_thread(pid_t pid, pid_t thread_id) {
  if (state_.is_command_killed()) return;
  const bool needs_blocked_thread = state_.settings.dump_core || state_.settings.attach_debugger;
  const std::optional<AgentRequest> request =
      needs_blocked_thread ? request_thread_dump(pid, thread_id, listener_) : std::nullopt;
  request ? halt_at_request(*request) : halt_command();
}

void HaltController::handle_timeout() {
  state_.outcome.timed_out = true;
  const std::vector<pid_t> pids = process_tree_.list_descendants();
  ThreadDump thread_dump =
      collect_thread_dump(pids, state_.coverage.get_instrumented_pids(), listener_, state_.symbolizer);
  if (timeout_observer_) timeout_observer_(thread_dump.pending_requests);
  process_tree_.kill_descendants();
  for (Finding& deadlock : thread_dump.deadlocks) publisher_.add_finding(std::move(deadlock));
  Finding hang =
      diagnose::diagnose_hang(std::move(thread_dump.threads), thread_dump.unresponsive_thread_count,
                              state_.settings.timeout_seconds.value_or(0));
  diagnose::add_cause(thread_dump.cause, hang);
  state_.registry.add_hang(std::move(hang), pids);
}

}  // namespace whofreed::supervise
