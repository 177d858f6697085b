#include "supervise/error_analyzer.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <format>

#include "diagnose/diagnoses.h"
#include "os/signals.h"

namespace whofreed::supervise {

bool ErrorAnalyzer::accepts_message(protocol::MessageType type) const {
  using enum protocol::MessageType;
  constexpr std::array kAcceptedTypes{kFault,
                                      kFatalSignal,
                                      kInvalidFree,
                                      kFreedBufferArgument,
                                      kChecksumMismatch,
                                      kCanaryMismatch,
                                      kUseAfterDeferredRelease,
                                      kPythonEvent,
                                      kFindFunction};
  return std::ranges::contains(kAcceptedTypes, type);
}

protocol::Reply ErrorAnalyzer::handle_request(AgentRequest& request, target::Process& process) {
  const diagnose::AnalysisResult result =
      diagnose::analyze_message(process, request.message, context_.state.registry);
  if (request.message.type == protocol::MessageType::kFatalSignal) has_agent_reported_crash_ = true;
  if (result.reply.action == protocol::Action::kTerminate) {
    has_agent_reported_crash_ = true;
    context_.state.coverage.add_gap(std::format(
        "{} was terminated at a finding that it could not safely survive.", process.get_program()));
  }
  if (result.finding_index) handle_finding(result, process, request);
  return result.reply;
}

void ErrorAnalyzer::handle_finding(const diagnose::AnalysisResult& result, const target::Process& process,
                                   const AgentRequest& request) {
  Finding& finding = context_.state.registry.get_findings()[result.finding_index.value()];
  const bool is_new_label = finding.add_label(process.get_heap().read_label(request.message.label));
  if (finding.kind == Kind::kOutOfMemory && result.is_new) oom_monitor_.complete_finding(finding, request);
  if (result.is_new || is_new_label) context_.publisher.publish_partial_report();
  if (!result.is_new || !finding.suppressed_by.empty()) return;
  // Defer findings that may change: a child's crash may be expected by its parent, and a write after free may
  // still be detected at the faulting instruction.
  const bool is_final = finding.get_symptom() == Kind::kCrash ? finding.process == context_.state.command_pid
                                                              : result.is_complete;
  const bool should_halt =
      context_.halt_controller.should_halt() && (is_final || finding.get_symptom() != Kind::kCrash);
  if (is_final || should_halt) context_.publisher.emit_finding(*result.finding_index);
  if (should_halt) context_.halt_controller.halt_at_request(request);
}

void ErrorAnalyzer::finish_analysis(int wait_status) {
  SessionState& state = context_.state;
  if (WIFSIGNALED(wait_status) && is_crash_signal(WTERMSIG(wait_status)) && !has_agent_reported_crash_ &&
      !state.is_command_killed()) {
    state.registry.add_finding(diagnose::diagnose_unreported_crash(WTERMSIG(wait_status)));
  }
  // A command that succeeded has tolerated the crashes of its children.
  if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) != 0) return;
  for (Finding& finding : state.registry.get_findings()) {
    if (finding.get_symptom() == Kind::kCrash) finding.severity = Severity::kNote;
  }
}

}  // namespace whofreed::supervise
