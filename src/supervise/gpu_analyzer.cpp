#include "supervise/gpu_analyzer.h"

#include "diagnose/gpu/gpu_error.h"

namespace whofreed::supervise {
namespace {

using protocol::GpuLog;

// The registry identifies repeats by the block's allocation and free sites. A later fault of the driver's
// thread on the same heap block is therefore a repeat too.
diagnose::ErrorInfo make_error_info(const gpu::Lifetime& lifetime) {
  return {.details = diagnose::UseAfterFreeError{},
          .block = target::Block{.range = lifetime.get_range(),
                                 .allocation_site = lifetime.allocation.call_site,
                                 .free_site = lifetime.free.value().call_site,
                                 .is_freed = true}};
}

// The latest of a violation's records is the one at which it was decided.
uint16_t get_label_index(const gpu::Violation& violation) {
  if (violation.type == gpu::ViolationType::kFreedWhileQueued)
    return violation.related_operation.value().label_index;
  if (violation.type != gpu::ViolationType::kHostBuffer) return violation.use.label_index;
  return violation.reuse.value_or(violation.lifetime.free.value()).label_index;
}

Finding make_gpu_finding(target::Process& process, const gpu::Violation& violation) {
  Finding finding = diagnose::diagnose_gpu_error(diagnose::symbolize_gpu_violation(process, violation));
  finding.process = process.get_id();
  finding.program = process.get_program();
  return finding;
}

}  // namespace

void GpuAnalyzer::before_request(const AgentRequest& request) {
  if (const auto found = logs_.find(request.pid); found != logs_.end())
    check_new_records(request.pid, found->second);
}

protocol::Reply GpuAnalyzer::handle_request(AgentRequest& request, target::Process& process) {
  has_seen_log_ = true;
  // The first request precedes the first record. A log that was dropped since cannot be resumed.
  if (process.get_heap().get_memory().read<uint64_t>(request.message.address) != 0) return {};
  if (const auto [entry, is_new] = logs_.try_emplace(request.pid); is_new) {
    ProcessLog& log = entry->second;
    log.memory = std::move(request.descriptors[0]);
    log.maps = std::move(request.descriptors[1]);
    log.address_map = {request.message.address_map_base};
    log.address = request.message.address;
  }
  return {};
}

void GpuAnalyzer::poll_processes() {
  std::erase_if(logs_, [&](auto& entry) { return !check_new_records(entry.first, entry.second); });
}

bool GpuAnalyzer::check_new_records(pid_t pid, ProcessLog& log) {
  const target::LiveMemory memory(log.memory.get());
  uint64_t written_bytes = 0;
  if (memory.copy_bytes(log.address, std::as_writable_bytes(std::span(&written_bytes, 1))) == 0) return false;
  const uint64_t size = written_bytes - log.read_bytes;
  if (size == 0 || size > GpuLog::kCapacity) return size == 0;
  const uint64_t ring_address = log.address + offsetof(GpuLog, bytes);
  const uint64_t offset = std::exchange(log.read_bytes, written_bytes) % GpuLog::kCapacity;
  const uint64_t head_size = std::min(size, GpuLog::kCapacity - offset);
  std::vector<std::byte> bytes(size);
  if (memory.copy_bytes(ring_address + offset, std::span(bytes).first(head_size)) +
          memory.copy_bytes(ring_address, std::span(bytes).subspan(head_size)) !=
      size) {
    return false;
  }
  log.checker.replay(bytes);

  std::vector<gpu::Violation> violations = log.checker.take_violations();
  if (violations.empty() && log.checker.get_gaps().size() == log.reported_gaps.size()) return true;
  target::Process process(pid, memory, log.maps.get(), log.address_map, context_.state.symbolizer);
  for (const gpu::Gap& gap : log.checker.get_gaps()) {
    if (!log.reported_gaps.insert(gap).second) continue;
    context_.state.coverage.add_gap(
        diagnose::describe_gpu_gap(gap.type, process.get_heap().read_depot_string(gap.function_name)));
  }
  for (gpu::Violation& violation : violations) {
    diagnose::add_mapping_site(process.get_heap(), violation.lifetime);
    if (!context_.state.outcome.halted) report_violation(process, log, violation);
  }
  return true;
}

void GpuAnalyzer::report_violation(target::Process& process, ProcessLog& log,
                                   const gpu::Violation& violation) {
  constexpr size_t kMaxHintCount = 10;
  const diagnose::ErrorInfo error_info = make_error_info(violation.lifetime);
  diagnose::FindingRegistry& registry = context_.state.registry;
  std::optional<size_t> index = registry.count_duplicate(process.get_id(), error_info, {});
  bool is_new = false;
  if (!index) {
    const ArgumentKey key(violation.use.kernel_name, violation.pointer.parameter_index,
                          violation.pointer.source, violation.is_end_of_live_block);
    if (log.unproven_arguments.contains(key)) return;
    const diagnose::GpuEvidence evidence = diagnose::assess_gpu_evidence(
        violation, process.get_heap().read_depot_string(violation.use.kernel_name));
    if (evidence != diagnose::GpuEvidence::kProof) {
      log.unproven_arguments.insert(key);
      if (evidence == diagnose::GpuEvidence::kHint && hints_.size() < kMaxHintCount)
        hints_.push_back(make_gpu_finding(process, violation));
      return;
    }
    std::tie(index, is_new) =
        registry.add_finding(make_gpu_finding(process, violation), error_info, {}, process.get_heap());
  }
  Finding& finding = registry.get_findings()[*index];
  if (finding.add_label(process.get_heap().read_label(get_label_index(violation))) || is_new)
    context_.publisher.publish_partial_report();
  if (!is_new || !finding.suppressed_by.empty()) return;
  context_.publisher.emit_finding(*index);
  // The thread has long left the call, so the process is halted wherever it is.
  if (context_.halt_controller.should_halt())
    context_.halt_controller.halt_at_thread(process.get_id(), process.get_id());
}

void GpuAnalyzer::finish_analysis(int /*wait_status*/) {
  poll_processes();
  for (Finding& hint : hints_) context_.state.registry.add_finding(std::move(hint));
  if (!has_seen_log_)
    context_.state.coverage.add_gap("No process used a CUDA driver or OpenCL, so --gpu checked nothing.");
}

}  // namespace whofreed::supervise
