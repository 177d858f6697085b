#include <algorithm>
#include <csignal>
#include <format>

#include "diagnose/classify/original_signal.h"
#include "diagnose/message_analyzer.h"
#include "inspect/inspect.h"
#include "inspect/snapshot_report.h"
#include "os/signals.h"
#include "target/core_file.h"

namespace whofreed::inspect {
namespace {

using protocol::Message;
using protocol::MessageType;

// Returns the agent's last message if it recorded one, otherwise a message synthesized from the core's
// signal.
std::optional<Message> find_last_message(target::Process& process, const target::CoreFile& core,
                                         const diagnose::ProcessSnapshot& snapshot) {
  const target::HeapReader& heap = process.get_heap();
  const auto recorded_message = heap.get_memory().read<Message>(
      heap.get_address_map().get_state_address() + offsetof(protocol::ProcessState, last_message));
  if (heap.has_agent() && recorded_message.thread_id != 0) return recorded_message;
  if (!is_crash_signal(core.signal)) return std::nullopt;
  const target::ThreadSample& thread = core.threads.front();
  // An external SIGABRT is the usual way to dump a hung process, so it is not a crash.
  if (core.signal == SIGABRT && core.signal_code == SI_USER && thread.system_call) return std::nullopt;
  return Message{.type = MessageType::kFatalSignal,
                 .thread_id = thread.id,
                 .python_thread_state = snapshot.get_python_thread_state(0),
                 .signal = {core.signal, core.signal_code, core.fault_address, thread.registers}};
}

void analyze_termination(target::Process& process, const Message& message,
                         diagnose::FindingRegistry& registry) {
  Message fault_message = message;
  fault_message.type = MessageType::kFault;
  fault_message.signal = diagnose::find_original_signal(process, message);
  const bool may_be_poison_fault = message.type == MessageType::kFatalSignal &&
                                   fault_message.signal.code == SI_KERNEL && process.get_heap().has_agent();
  if (may_be_poison_fault) diagnose::analyze_message(process, fault_message, registry);
  diagnose::analyze_message(process, message, registry);
}

}  // namespace

Report inspect_core(const std::string& path, const config::Settings& settings) {
  const target::CoreFile core(path);
  target::Symbolizer symbolizer(settings.debuginfod, target::Symbolizer::SourceLinePolicy::kAllFrames);
  const target::ProcessIdentity identity{core.pid, core.program,
                                         std::filesystem::absolute(path).parent_path()};
  target::Process process(identity, core, [&] { return target::Mappings(core.mappings); }, {}, symbolizer);
  diagnose::ProcessSnapshot snapshot(process, core.threads);
  Report report = make_snapshot_report(process, snapshot);
  report.coverage.unwatched.insert(report.coverage.unwatched.end(), core.warnings.begin(),
                                   core.warnings.end());
  if (core.signal != 0)
    report.state.push_back(std::format("The core was dumped on {}.", format_signal(core.signal)));

  diagnose::FindingRegistry registry(settings.suppressions);
  const std::optional<Message> message = find_last_message(process, core, snapshot);
  // A single snapshot cannot show how long a wait lasted, so only proven deadlocks are reported.
  const auto deadlock = snapshot.detect_deadlock(diagnose::DeadlockCheckMode::kPolling);
  const bool is_user_signal =
      message && message->type == MessageType::kFatalSignal && message->signal.code == SI_USER;
  if (message && !(deadlock && is_user_signal)) analyze_termination(process, *message, registry);
  if (deadlock) registry.add_finding(snapshot.make_deadlock_finding(*deadlock));
  report.findings = std::move(registry.get_findings());
  partition_suppressed_findings(settings.suppressions, report);
  return report;
}

}  // namespace whofreed::inspect
