#include "supervise/leak_analyzer.h"

#include <algorithm>
#include <bit>
#include <format>

#include "diagnose/kinds/leak.h"
#include "diagnose/leaks/startup_sites.h"
#include "finding/fingerprint.h"
#include "protocol/leak_check.h"
#include "runtimes/cpython/paths.h"
#include "supervise/thread_dump.h"
#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

bool is_interpreter_process(pid_t pid) {
  std::error_code ignored;
  return cpython::is_interpreter_module(
      std::filesystem::read_symlink(std::format("/proc/{}/exe", pid), ignored).filename().string());
}

}  // namespace

LeakAnalyzer::LeakAnalyzer(const AnalyzerContext& context, LeakScanner& scanner)
    : context_(context), scanner_(scanner) {
  context.halt_controller.set_timeout_observer(std::bind_front(&LeakAnalyzer::check_at_timeout, this));
}

void LeakAnalyzer::erase_process(pid_t pid) {
  processes_.erase(pid);
  scanner_.invalidate_process(pid);
}

protocol::Reply LeakAnalyzer::handle_request(AgentRequest& request, target::Process& process) {
  const auto check = std::bit_cast<protocol::LeakCheck>(request.message.address);
  if (check.reason == protocol::LeakCheck::kForked) {
    scanner_.ignore_inherited_sites(request.pid, check.fork_depot_id);
    return {};
  }
  const std::vector<diagnose::Leak> leaks = check.reason == protocol::LeakCheck::kCheckpoint
                                                ? run_checkpoint(request)
                                                : run_final_check(request, {});
  if (report_leaks(leaks, process.get_identity(), process.get_heap().read_label(request.message.label)) &&
      context_.halt_controller.should_halt())
    context_.halt_controller.halt_at_request(request);
  return {};
}

std::vector<diagnose::Leak> LeakAnalyzer::run_checkpoint(const AgentRequest& request) {
  std::vector<diagnose::Leak> leaks = scanner_.find_leaks(request).value_or(std::vector<diagnose::Leak>{});
  CheckedProcess& checked = processes_[request.pid];
  std::erase_if(leaks, [&](const diagnose::Leak& leak) {
    return !diagnose::is_repeated_loss(
        leak.counts, std::exchange(checked.checkpoint_counts[leak.location_key], leak.counts));
  });
  for (const diagnose::Leak& leak : leaks) checked.reported_locations.insert(leak.location_key);
  return leaks;
}

std::vector<diagnose::Leak> LeakAnalyzer::run_final_check(
    const AgentRequest& request, std::span<const target::ThreadSample> stopped_threads) {
  is_command_checked_ = is_command_checked_ || request.pid == context_.state.command_pid;
  CheckedProcess& checked = processes_[request.pid];
  // An interpreter is checked before its finalization, which abandons much memory on purpose. After that,
  // only a program that embeds it can have leaks.
  const bool was_checked = std::exchange(checked.has_final_check, true);
  if (was_checked && is_interpreter_process(request.pid)) return {};
  const bool is_finalized =
      was_checked ||
      (request.message.context & (protocol::context::kFinalizing | protocol::context::kFinalized)) != 0;
  std::vector<diagnose::Leak> leaks =
      (stopped_threads.empty() ? scanner_.find_leaks(request) : scanner_.find_leaks(request, stopped_threads))
          .value_or(std::vector<diagnose::Leak>{});
  std::erase_if(leaks, [&](const diagnose::Leak& leak) {
    return (is_finalized && diagnose::is_python_stack(leak.stack)) ||
           !checked.reported_locations.insert(leak.location_key).second;
  });
  return leaks;
}

void LeakAnalyzer::check_at_timeout(std::span<const AgentRequest> responses) {
  std::set<pid_t> checked_pids;
  for (const AgentRequest& request : responses) {
    if (request.descriptors.size() != 2 || !checked_pids.insert(request.pid).second) continue;
    std::vector<target::ThreadSample> threads = target::sample_threads(request.pid);
    for (const AgentRequest& response : responses) {
      if (response.pid == request.pid) set_sender_registers(response.message, threads);
    }
    report_leaks(run_final_check(request, threads), target::ProcessIdentity::from_pid(request.pid), "");
  }
}

bool LeakAnalyzer::report_leaks(std::span<const diagnose::Leak> leaks, const target::ProcessIdentity& process,
                                const std::string& label) {
  bool has_new_finding = false;
  for (const diagnose::LeakDescription& description :
       diagnose::symbolize_leaks(leaks, process, context_.state.symbolizer)) {
    Finding finding = diagnose::diagnose_leak(description);
    finding.process = process.id;
    finding.program = process.program;
    finding.add_label(label);
    const std::string fingerprint = compute_fingerprint(finding);
    has_new_finding = context_.publisher.add_finding(std::move(finding)) || has_new_finding;
    std::vector<Finding>& findings = context_.state.registry.get_findings();
    const auto registered = std::ranges::find(findings, fingerprint, &Finding::fingerprint);
    if (registered != findings.end() && registered->add_label(label))
      context_.publisher.publish_partial_report();
  }
  return has_new_finding;
}

void LeakAnalyzer::finish_analysis(int /*wait_status*/) {
  if (is_command_checked_ || context_.state.outcome.halted) return;
  context_.state.coverage.add_gap(
      "The command was not checked for leaks, because it crashed, was killed or exited without the C "
      "library. "
      "With --timeout, it is checked while it runs.");
}

}  // namespace whofreed::supervise
