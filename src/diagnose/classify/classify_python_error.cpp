#include "diagnose/classify/classify_python_error.h"

#include <csignal>

#include "protocol/poison_encoding.h"
#include "runtimes/cpython/objects.h"

namespace whofreed::diagnose {
namespace {

using arch::kWordSize;
using target::HeapReader;
namespace context = protocol::context;

// Returns whether the block's checksum matches once the reference count is reset to zero.
bool is_only_refcount_modified(const HeapReader& heap, const target::Block& block, uint64_t object_address) {
  protocol::Checksum checksum;
  uint64_t address = block.range.start;
  for (const uint64_t word : heap.read_poisoned_words(block)) {
    checksum.add_word(address == object_address ? 0 : word);
    address += kWordSize;
  }
  return checksum.get_value() == block.checksum;
}

// Returns the over-release, if any, that explains `use` of the deallocated object at `object_address`.
std::optional<OverReleaseError> find_over_release(const HeapReader& heap, const target::Block& block,
                                                  uint64_t object_address, const UseAfterFreeError& use) {
  using enum UseAfterFreeError::Detection;
  const uint64_t offset_in_object = block.range.start + use.offset.value_or(0) - object_address;
  if (use.detection == kGuardPage && offset_in_object < kWordSize &&
      use.access.value().byte_count <= kWordSize)
    return OverReleaseError{};
  if (use.detection == kChecksum && is_only_refcount_modified(heap, block, object_address))
    return OverReleaseError{};
  // Detect a load of tp_dealloc through the tagged ob_type of the deallocated object.
  constexpr uint64_t kTpDeallocOffset = (2 * kWordSize) + static_cast<uint64_t>(cpython::TypeField::kDealloc);
  const bool loads_tp_dealloc = use.access && use.access->address - use.access->base == kTpDeallocOffset;
  if (use.detection == kPointerTag && offset_in_object == kWordSize && loads_tp_dealloc)
    return OverReleaseError{.is_deallocation = true, .tagged_pointer = use.tagged_pointer};
  return std::nullopt;
}

// The garbage collector may clear a type before its instances, whose deallocators then read null fields from
// it. Searches the registers and the top of the stack for an object of such a type.
std::optional<target::PythonObject> find_object_with_cleared_type(const HeapReader& heap,
                                                                  const arch::Registers& registers) {
  std::vector<uint64_t> thread_words(registers.values.begin(), registers.values.end());
  for (const uint64_t word : heap.get_memory().read_array<uint64_t>(registers.get_sp(), 16))
    thread_words.push_back(word);
  for (const uint64_t value : thread_words) {
    if (auto object = target::read_python_object(heap, value); object && object->is_type_cleared)
      return object;
  }
  return std::nullopt;
}

}  // namespace

ErrorInfo classify_python_event(const HeapReader& heap, const protocol::PythonEvent& event) {
  using enum protocol::PythonCheck;
  ErrorInfo error_info;
  if (event.check == kDoubleDeallocation) {
    error_info.details = OverReleaseError{.is_deallocation = true};
  } else {
    error_info.details = PythonCheckError{
        event, event.referrer != 0 ? target::read_python_object(heap, event.referrer) : std::nullopt};
  }
  if (event.object != 0) {
    error_info.block = heap.find_block(event.object);
    error_info.object = target::read_python_object(heap, event.object);
  }
  if (error_info.block && event.check == kVisitedDeallocated &&
      (error_info.block->context & context::kDeallocated) != 0)
    error_info.block->is_freed = true;
  return error_info;
}

void identify_python_object(const HeapReader& heap, uint8_t interpreter_context, ErrorInfo& error_info) {
  auto& [details, block, object] = error_info;
  if (object || error_info.is<HeapOverflowError>() || error_info.is_use_after_unmap()) return;
  if (block) {
    object = target::find_python_object(heap, *block);
    const auto* use = error_info.get_if<UseAfterFreeError>();
    if (use == nullptr || !object || !object->has_plain_refcount || !block->is_freed) return;
    if (const auto over_release = find_over_release(heap, *block, object->address, *use))
      details = *over_release;
  } else if (const auto* invalid_free = error_info.get_if<InvalidFreeError>()) {
    object = target::read_python_object(heap, invalid_free->address);
    if (object) details = PythonCheckError{{.check = protocol::PythonCheck::kStaticDeallocated}};
  } else if (const auto* crash = error_info.get_if<CrashError>();
             crash != nullptr && crash->signal.number == SIGSEGV &&
             (interpreter_context & context::kFinalizing) != 0) {
    object = find_object_with_cleared_type(heap, crash->signal.registers);
    if (object) details = ClearedTypeError{};
  }
}

}  // namespace whofreed::diagnose
