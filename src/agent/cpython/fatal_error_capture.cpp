#include "agent/cpython/fatal_error_capture.h"

#include "agent/base/process.h"
#include "arch/safe_load.h"

namespace whofreed::agent::cpython {
namespace {

constinit thread_local bool is_capturing = false;
constinit size_t message_length = 0;

}  // namespace

// The interpreter writes kPrefix in a call of its own, unlike a program that forwards a child's output.
void capture_stderr_write(std::string_view text) {
  constexpr std::string_view kPrefix = "Fatal Python error: ";
  const auto load_character = [&](size_t i) {
    return arch::safe_load<char>(reinterpret_cast<uintptr_t>(text.data()) + i);
  };
  if (!is_capturing) {
    size_t matched_length = 0;
    while (text.size() == kPrefix.size() && matched_length < text.size() &&
           load_character(matched_length) == kPrefix[matched_length])
      ++matched_length;
    is_capturing = matched_length == kPrefix.size() && process.state_header != nullptr && message_length == 0;
    return;
  }
  auto& message = process.state_header->fatal_error;
  for (size_t i = 0; i < text.size() && is_capturing; ++i) {
    is_capturing = load_character(i) != '\n' && message_length < message.size();
    if (is_capturing) message[message_length++] = load_character(i);
  }
  // faulthandler starts its report of a plain abort with the same prefix.
  if (!is_capturing && std::string_view(message.data(), message_length) == "Aborted") message = {};
}

// Before 3.10 the prefix is written by fprintf, and the message is the interpreter's last fputs.
void capture_stderr_fputs(std::string_view text, uintptr_t caller_pc) {
  if (process.state_header == nullptr || process.state_header->python.minor_version >= 10 ||
      !process.state_header->python.module_range.contains(caller_pc) || text == "\n")
    return;
  auto& message = process.state_header->fatal_error = {};
  std::copy_n(text.begin(), std::min({text.size(), text.find('\n'), message.size()}), message.begin());
}

}  // namespace whofreed::agent::cpython
