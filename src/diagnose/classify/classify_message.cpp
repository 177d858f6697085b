#include "diagnose/classify/classify_message.h"

#include <ranges>
#include <utility>

#include "diagnose/classify/classify_overflow.h"
#include "diagnose/classify/classify_python_error.h"
#include "diagnose/classify/classify_signal.h"
#include "diagnose/classify/classify_use_after_return.h"
#include "diagnose/classify/poison_lookup.h"
#include "diagnose/error_description.h"

namespace whofreed::diagnose {
namespace {

using protocol::InterceptedFunction;
using protocol::Message;
using protocol::MessageType;
using protocol::PythonCheck;
using target::HeapReader;

// A kInvalidFree message encodes the function as its to_function_name().
InterceptedFunction decode_intercepted_function(const Message& message) {
  for (const uint8_t value :
       std::views::iota(uint8_t{0}, std::to_underlying(InterceptedFunction::kUnnamed))) {
    if (to_function_name(InterceptedFunction{value}) == message.get_name()) return InterceptedFunction{value};
  }
  return InterceptedFunction::kUnnamed;
}

// Classifies a message whose `address` identifies a block.
std::optional<ErrorInfo> classify_reported_address(const HeapReader& heap, const Message& message) {
  using enum UseAfterFreeError::Detection;
  if (auto error_info =
          look_up_poisoned_word(heap, message.address, message.signal.registers, std::nullopt)) {
    if (auto* use = std::get_if<UninitializedPointerError>(&error_info->details))
      use->is_dereference = message.type == MessageType::kFreedBufferArgument;
    return error_info;
  }
  std::optional<target::Block> block = heap.find_block(message.address);
  if (message.type == MessageType::kInvalidFree) {
    const bool is_resize = is_resize_function(decode_intercepted_function(message));
    if (!block || !block->is_freed || block->range.start != message.address)
      return ErrorInfo{InvalidFreeError{message.address, is_resize}, block};
    return ErrorInfo{DoubleFreeError{is_resize}, block};
  }
  if (!block) return std::nullopt;
  const int64_t offset = block->compute_offset(message.address);
  if (message.type == MessageType::kUseAfterDeferredRelease) {
    block->is_freed = true;
    return ErrorInfo{UseAfterFreeError{kDeferredRelease, offset}, block};
  }
  if (!block->is_freed)
    return message.type == MessageType::kCanaryMismatch ? classify_damaged_canaries(heap, *block)
                                                        : std::nullopt;
  if (message.type == MessageType::kCanaryMismatch) return std::nullopt;
  if (message.type == MessageType::kFreedBufferArgument)
    return ErrorInfo{UseAfterFreeError{kSystemCallArgument, offset}, block};
  if (auto error_info = classify_damaged_canaries(heap, *block);
      error_info && error_info->is<HeapOverflowError>())
    return error_info;
  return ErrorInfo{UseAfterFreeError{kChecksum, offset}, block};
}

std::optional<ErrorInfo> classify_by_message_type(const HeapReader& heap, const Message& message,
                                                  const protocol::Signal& signal) {
  switch (message.type) {
    case MessageType::kFault:
      return classify_fault(heap, signal);
    case MessageType::kFatalSignal:
      if (const auto error = classify_use_after_return(heap, signal, message.thread_number))
        return ErrorInfo{*error};
      return classify_fatal_signal(heap, signal);
    case MessageType::kPythonEvent:
      return classify_python_event(heap, message.python_event);
    default:
      return classify_reported_address(heap, message);
  }
}

}  // namespace

std::optional<ErrorInfo> classify_message(const HeapReader& heap, const Message& message,
                                          const protocol::Signal& signal) {
  std::optional<ErrorInfo> error_info = classify_by_message_type(heap, message, signal);
  if (error_info) identify_python_object(heap, message.context, *error_info);
  return error_info;
}

// Checksum, canary and reference-count checks run after the error, so the reporting thread's stack is
// unrelated.
bool is_synchronous_message(const Message& message) {
  if (message.type != MessageType::kPythonEvent)
    return message.type != MessageType::kChecksumMismatch && message.type != MessageType::kCanaryMismatch;
  const PythonCheck check = message.python_event.check;
  return check != PythonCheck::kRefcountTooLow && check != PythonCheck::kUnownedVisit &&
         check != PythonCheck::kVisitedDeallocated;
}

}  // namespace whofreed::diagnose
