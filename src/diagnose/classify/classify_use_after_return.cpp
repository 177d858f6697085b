#include "diagnose/classify/classify_use_after_return.h"

#include <algorithm>
#include <csignal>

#include "arch/call_frame.h"
#include "arch/signal_frame.h"
#include "diagnose/classify/classify_signal.h"

namespace whofreed::diagnose {
namespace {

constexpr size_t kMaxLocalVariableWords = 16;  // counted from the escaped address

// Returns the pointer values that could have caused the instruction to fault.
std::vector<uint64_t> find_faulting_values(const target::HeapReader& heap, const protocol::Signal& signal) {
  const bool has_fault_address = !arch::may_be_noncanonical_fault(signal.code);
  if (has_fault_address && signal.address == signal.registers.get_pc()) return {signal.address};
  std::vector<uint64_t> values;
  for (const arch::MemoryAccess& access : decode_faulting_instruction(heap, signal)) {
    const bool is_faulting = has_fault_address ? signal.address - access.address < access.byte_count
                                               : arch::is_noncanonical(access.address);
    if (is_faulting) values.push_back(access.base);
    if (!is_faulting && access.loads_branch_target)
      values.push_back(heap.get_memory().read<uint64_t>(access.address));
  }
  return values;
}

}  // namespace

std::optional<UseAfterReturnError> classify_use_after_return(const target::HeapReader& heap,
                                                             const protocol::Signal& signal,
                                                             uint16_t thread_number) {
  if ((signal.number != SIGSEGV && signal.number != SIGBUS) || signal.code <= 0) return std::nullopt;
  const std::vector<uint64_t> faulting_values = find_faulting_values(heap, signal);
  const std::vector<protocol::StackFrameRecord> frame_records = heap.read_stack_frame_records();
  for (const uint64_t pointer : signal.registers.values) {
    const protocol::StackFrameRecord* latest_frame = nullptr;
    const protocol::StackFrameRecord* escaping_frame = nullptr;
    // Only an overwritten return address proves that a frame has returned.
    const auto has_returned = [&](const protocol::StackFrameRecord& frame) {
      return frame.call_site.get_thread_number() != thread_number &&
             heap.get_memory().read<uint64_t>(arch::get_return_address_slot(frame.range.end())) !=
                 frame.return_address;
    };
    for (const protocol::StackFrameRecord& frame : frame_records) {
      if (!frame.range.contains(pointer)) continue;
      if (latest_frame == nullptr || frame.timestamp > latest_frame->timestamp) latest_frame = &frame;
      const uint64_t word_index = (pointer - frame.range.start) / arch::kWordSize;
      const bool has_escaped = word_index < 64 && ((frame.escaped_words >> word_index) & 1) != 0;
      if (has_escaped && (escaping_frame == nullptr || frame.timestamp > escaping_frame->timestamp) &&
          has_returned(frame))
        escaping_frame = &frame;
    }
    if (latest_frame == nullptr || (escaping_frame == nullptr && !has_returned(*latest_frame))) continue;
    const auto variable_words = heap.get_memory().read_array<uint64_t>(pointer, kMaxLocalVariableWords);
    if (std::ranges::find_first_of(variable_words, faulting_values) == variable_words.end()) continue;
    return UseAfterReturnError{.returned_frame = escaping_frame != nullptr ? *escaping_frame : *latest_frame,
                               .is_ambiguous = !has_returned(*latest_frame)};
  }
  return std::nullopt;
}

}  // namespace whofreed::diagnose
