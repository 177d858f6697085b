#include "diagnose/message_analyzer.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "diagnose/agent_reply.h"
#include "diagnose/causes/cause_search.h"
#include "diagnose/classify/classify_message.h"
#include "diagnose/classify/original_signal.h"
#include "diagnose/diagnoses.h"
#include "diagnose/kinds/out_of_memory.h"
#include "diagnose/refcounts/site_watch.h"
#include "diagnose/symbolize/symbolize_error.h"
#include "finding/fingerprint.h"
#include "runtimes/runtime_modules.h"
#include "target/event_builder.h"

namespace whofreed::diagnose {
namespace {

using protocol::Message;
using protocol::MessageType;
using protocol::Signal;

// Returns the address of the function `name` in the module that contains `address`, or 0.
uint64_t find_function_address(target::Process& process, uint64_t address, std::string_view name) {
  const target::UnwoundFrame location = process.get_unwinder().locate_address(address);
  const std::optional<uint64_t> offset =
      process.get_symbolizer().get_module_cache().get_module(location.path).find_function(name);
  return offset ? address - location.offset + *offset : 0;
}

// Optimized code reads a whole word or vector that extends past the end of its data, and ignores the excess.
// libc's string functions never read into a page that the data does not reach, so their faults are real.
bool is_harmless_over_read(target::Process& process, const ErrorInfo& error_info, uint64_t pc) {
  constexpr size_t kMinVectorBytes = 16;
  const auto* overflow = error_info.get_if<HeapOverflowError>();
  if (overflow == nullptr || !overflow->access || overflow->access->type != arch::MemoryAccess::kRead ||
      !error_info.block)
    return false;
  const arch::MemoryAccess& access = *overflow->access;
  const protocol::Range block = error_info.block->range;
  const bool overlaps_block =
      access.address < block.end() && access.address + access.byte_count > block.start;
  const bool is_nearby_vector =
      access.byte_count >= kMinVectorBytes && overflow->byte_count <= protocol::kRedzoneBytes;
  const target::Mapping* mapping = process.get_mappings().find_mapping(pc);
  return (overlaps_block || is_nearby_vector) &&
         (mapping == nullptr ||
          !runtimes::is_libc_module(std::filesystem::path(mapping->path).filename().native()));
}

// Returns an out-of-memory finding if `failure`, the thread's last failed allocation, caused the crash.
std::optional<Finding> explain_by_allocation_failure(target::Process& process,
                                                     const protocol::AllocationFailure& failure,
                                                     const ErrorDescription& error) {
  if (failure.requested_size == 0 || !error.info.is<CrashError>()) return std::nullopt;
  Event allocation_event = target::make_recorded_event(process, Role::kCulprit, failure.call_site);
  if (!is_caused_by_allocation_failure(error, allocation_event)) return std::nullopt;
  const MemoryUsageHistory history{.process = process.get_identity(),
                                   .heap_profile = target::collect_heap_profile(process)};
  return diagnose_allocation_failure(history, symbolize_largest_sites(history, process.get_symbolizer()),
                                     std::move(allocation_event), failure.requested_size,
                                     error.use_event.value());
}

Finding make_finding(target::Process& process, const Message& message, const ErrorDescription& error) {
  std::optional<Finding> out_of_memory =
      explain_by_allocation_failure(process, message.allocation_failure, error);
  Finding finding = out_of_memory ? std::move(*out_of_memory) : diagnose_error(error);
  add_watch_data(process, error.info, finding);
  finding.process = process.get_id();
  finding.program = process.get_program();
  const std::string label = process.get_heap().read_label(message.label);
  if (error.free_event && !error.free_event->label.empty() && error.free_event->label != label)
    finding.remarks.insert(finding.remarks.begin(),
                           std::format("It was freed earlier, during {}.", error.free_event->label));
  if (const std::string_view reason = find_termination_reason(error.info); !reason.empty())
    finding.remarks.push_back(std::format("The process was terminated, because {}.", reason));
  return finding;
}

}  // namespace

AnalysisResult analyze_message(target::Process& process, const Message& message, FindingRegistry& registry) {
  if (message.type == MessageType::kFindFunction)
    return {.reply = {.block = find_function_address(process, message.address, message.get_name())}};
  if (message.type == MessageType::kFatalSignal && registry.is_unrecoverable(process.get_id())) return {};
  const Signal signal = find_original_signal(process, message);
  const std::optional<ErrorInfo> error_info = classify_message(process.get_heap(), message, signal);
  if (!error_info && message.type != MessageType::kCanaryMismatch) return {};
  if (!error_info || is_harmless_over_read(process, *error_info, signal.registers.get_pc()) ||
      is_crash_handler_probe(process, message))
    return {.reply = {.action = protocol::Action::kDismiss}};
  const Occurrence occurrence{.is_synchronous = is_synchronous_message(message),
                              .deduplication_key = message.python_event.deduplication_key,
                              .repeat_count = message.python_event.repeat_count};
  AnalysisResult result{.reply = make_reply(*error_info),
                        .finding_index = registry.count_duplicate(process.get_id(), *error_info, occurrence)};
  if (result.finding_index) return result;
  const ErrorDescription error = symbolize_error(process, *error_info, message, signal.registers);
  if (is_false_positive(error)) return {.reply = {.action = protocol::Action::kDismiss}};
  Finding finding = make_finding(process, message, error);
  // The search reads symbol tables, so it is skipped for a repeat.
  if (!std::ranges::contains(registry.get_findings(), compute_fingerprint(finding), &Finding::fingerprint))
    add_cause(find_error_cause(process, error, finding.kind, signal.registers), finding);
  std::tie(result.finding_index, result.is_new) =
      registry.add_finding(std::move(finding), *error_info, occurrence, process.get_heap());
  result.is_complete = occurrence.is_synchronous || message.type == MessageType::kPythonEvent;
  return result;
}

}  // namespace whofreed::diagnose
