#include "diagnose/classify/classify_signal.h"

#include <algorithm>
#include <csignal>

#include "arch/signal_frame.h"
#include "diagnose/classify/classify_overflow.h"
#include "diagnose/classify/poison_lookup.h"

namespace whofreed::diagnose {
namespace {

using arch::kPageSize;
using arch::MemoryAccess;
using protocol::MappingEvent;
using protocol::Range;
using protocol::Signal;
using target::Block;
using target::HeapReader;

MemoryAccess find_faulting_access(const HeapReader& heap, const Signal& signal) {
  if (signal.address == signal.registers.get_pc())
    return {.type = MemoryAccess::kJump, .address = signal.address, .byte_count = 1};
  for (const MemoryAccess& access : decode_faulting_instruction(heap, signal)) {
    if (Range{access.address, access.byte_count}.contains(signal.address)) return access;
  }
  return {.address = signal.address};
}

std::optional<ErrorInfo> classify_guard_page_fault(const HeapReader& heap, const Signal& signal) {
  if (!heap.get_address_map().is_in_page_windows(signal.address)) return std::nullopt;
  const MemoryAccess access = find_faulting_access(heap, signal);
  if (auto error_info = classify_overflowing_access(heap, signal.address, access)) return error_info;
  const std::optional<Block> block = heap.find_block(signal.address);
  if (!block || !block->is_freed) return std::nullopt;
  return ErrorInfo{UseAfterFreeError{.detection = UseAfterFreeError::Detection::kGuardPage,
                                     .offset = block->compute_offset(access.address),
                                     .access = access},
                   block};
}

std::optional<ErrorInfo> classify_noncanonical_fault(const HeapReader& heap, const Signal& signal) {
  for (MemoryAccess access : decode_faulting_instruction(heap, signal)) {
    std::vector<uint64_t> candidate_words;
    if (arch::is_noncanonical(access.address)) {
      candidate_words = {access.base, access.index};
    } else if (access.loads_branch_target) {
      candidate_words = {heap.get_memory().read<uint64_t>(access.address)};
      access.type = MemoryAccess::kJump;
    }
    for (const uint64_t word : candidate_words) {
      if (auto error_info = look_up_poisoned_word(heap, word, signal.registers, access)) return error_info;
    }
  }
  return std::nullopt;
}

// An overflow of a live mapping faults in the address range of whatever was previously mapped after it.
bool is_mapping_overflow(const HeapReader& heap, const std::vector<MappingEvent>& mapping_history,
                         const Range& unmapped_range, const MemoryAccess& access,
                         const arch::Registers& registers) {
  constexpr uint64_t kMaxOverflowBytes = 128;
  constexpr size_t kStackScanWords = 16;
  const uint64_t page_start = access.address & ~(kPageSize - 1);
  const auto find_live_mapping = [&](uint64_t address) {
    const auto found = std::ranges::find_if(mapping_history, [&](const MappingEvent& mapping_event) {
      return mapping_event.range.contains(address);
    });
    return found == mapping_history.end() || found->is_removed != 0 ? nullptr : &*found;
  };
  if (find_live_mapping(access.base) != nullptr && access.base != access.address) return true;
  const MappingEvent* preceding_mapping = find_live_mapping(page_start - 1);
  if (preceding_mapping == nullptr || access.address - page_start >= kMaxOverflowBytes) return false;
  if (page_start != unmapped_range.start || preceding_mapping->range.contains(page_start)) return true;
  // A use-after-free of the first bytes of `unmapped_range` faults at the same address. Report an overflow
  // only if the thread's registers or stack hold the start address of `preceding_mapping`.
  std::vector<uint64_t> thread_words =
      heap.get_memory().read_array<uint64_t>(registers.get_sp(), kStackScanWords);
  thread_words.insert(thread_words.end(), registers.values.begin(), registers.values.end());
  return std::ranges::contains(thread_words, preceding_mapping->range.start);
}

// Returns the removed mapping that `access` used, as a freed block.
std::optional<Block> find_unmapped_block(const HeapReader& heap, const Signal& signal,
                                         const MemoryAccess& access) {
  std::vector<MappingEvent> mapping_history = heap.read_mapping_events();
  const auto contains_fault_address = [&](const MappingEvent& event) {
    return event.range.contains(signal.address);
  };
  // The address was unmapped at the fault. A crash handler or another thread may have mapped it since.
  auto unmap_event = std::ranges::find_if(mapping_history, contains_fault_address);
  if (unmap_event != mapping_history.end() && unmap_event->is_removed == 0 &&
      !heap.get_memory().read_bytes(signal.address, 1).empty()) {
    mapping_history.erase(unmap_event);
    unmap_event = std::ranges::find_if(mapping_history, contains_fault_address);
  }
  if (unmap_event == mapping_history.end() || unmap_event->is_removed == 0 ||
      is_mapping_overflow(heap, mapping_history, unmap_event->range, access, signal.registers)) {
    return std::nullopt;
  }
  const auto map_event = std::find_if(unmap_event + 1, mapping_history.end(), contains_fault_address);
  const bool has_map_event = map_event != mapping_history.end() && map_event->is_removed == 0;
  return Block{.range = has_map_event ? map_event->range : unmap_event->range,
               .allocation_site = has_map_event ? map_event->call_site : protocol::CallSiteInfo(),
               .free_site = unmap_event->call_site,
               .label = unmap_event->label,
               .is_freed = true};
}

}  // namespace

std::vector<MemoryAccess> decode_faulting_instruction(const HeapReader& heap, const Signal& signal) {
  const auto instruction_bytes =
      heap.get_memory().read_array<uint8_t>(signal.registers.get_pc(), arch::kMaxInstructionLength);
  return arch::decode_accesses(instruction_bytes, signal.registers);
}

std::optional<ErrorInfo> classify_fault(const HeapReader& heap, const Signal& signal) {
  return arch::may_be_noncanonical_fault(signal.code) ? classify_noncanonical_fault(heap, signal)
                                                      : classify_guard_page_fault(heap, signal);
}

ErrorInfo classify_fatal_signal(const HeapReader& heap, const Signal& signal) {
  if ((signal.number != SIGSEGV && signal.number != SIGBUS) || signal.code <= 0 ||
      arch::may_be_noncanonical_fault(signal.code))
    return {CrashError{signal}};
  const MemoryAccess access = find_faulting_access(heap, signal);
  const bool is_unmapped = signal.number == SIGSEGV && signal.code == SEGV_MAPERR;
  const std::optional<Block> block = is_unmapped ? find_unmapped_block(heap, signal, access) : std::nullopt;
  if (!block) return {CrashError{signal, access}};
  return {UseAfterFreeError{.detection = UseAfterFreeError::Detection::kUnmappedAddress,
                            .offset = block->compute_offset(access.address),
                            .access = access},
          block};
}

}  // namespace whofreed::diagnose
