#include "diagnose/symbolize/aborts.h"

#include <algorithm>
#include <cstring>

#include "arch/instruction.h"
#include "finding/frame_search.h"
#include "target/demangle.h"

namespace whofreed::diagnose {
namespace {

using arch::kWordSize;

constexpr size_t kMaxLineLength = 200;

std::string read_first_line(const target::Memory& memory, uint64_t address) {
  const std::string bytes = memory.read_bytes(address, kMaxLineLength);
  return bytes.substr(0, bytes.find_first_of(std::string_view("\0\n", 2)));
}

// Returns the type of the uncaught exception, or an empty string. std::terminate has caught the exception,
// and the frames above it still point to its _Unwind_Exception header (Itanium C++ ABI).
std::string read_exception_type(const target::Memory& memory, const arch::Registers& registers) {
  constexpr size_t kStackScanWords = 512;
  constexpr uint64_t kCxxLanguageId = 0x43'2b'2b;  // "C++", between the vendor and the rethrow flag
  constexpr uint64_t kExceptionTypeOffset = 80;
  constexpr uint64_t kHandlerCountOffset = 40;
  constexpr uint64_t kExceptionHeaderBytes = 112;
  std::vector<uint64_t> candidate_pointers(registers.values.begin(), registers.values.end());
  std::ranges::copy(memory.read_array<uint64_t>(registers.get_sp(), kStackScanWords),
                    std::back_inserter(candidate_pointers));
  // std::rethrow_exception may keep only a pointer to the enclosing struct, which starts at the exception
  // type.
  const size_t word_count = candidate_pointers.size();
  for (size_t i = 0; i < word_count; ++i)
    candidate_pointers.push_back(candidate_pointers[i] + kExceptionTypeOffset);
  for (const uint64_t unwind_header : candidate_pointers) {
    const auto exception_class = memory.read<uint64_t>(unwind_header);
    if (((exception_class >> 8) & 0xff'ffff) != kCxxLanguageId ||
        memory.read<int32_t>(unwind_header - kHandlerCountOffset) == 0)
      continue;
    auto type_info_address = memory.read<uint64_t>(unwind_header - kExceptionTypeOffset);
    if ((exception_class & 1) != 0)
      type_info_address = memory.read<uint64_t>(type_info_address - kExceptionHeaderBytes);
    const std::string mangled_name =
        read_first_line(memory, memory.read<uint64_t>(type_info_address + kWordSize));
    const std::string demangled_name =
        target::demangle_symbol("_ZTS" + mangled_name.substr(mangled_name.starts_with('*') ? 1 : 0));
    if (const size_t separator_position = demangled_name.find(" for ");
        separator_position != std::string::npos)
      return demangled_name.substr(separator_position + std::strlen(" for "));
  }
  return {};
}

// Without an agent to capture the message, use the last string literal that the caller of Py_FatalError
// loaded into the message argument register.
std::string find_fatal_error_literal(target::Process& process, const arch::Registers& registers) {
  constexpr uint64_t kCodeScanBytes = 32;
  const target::Memory& memory = process.get_heap().get_memory();
  const auto frames =
      process.get_unwinder().unwind_thread({.registers = registers, .has_all_registers = true});
  const auto get_function_name = [&](const target::UnwoundFrame& frame) {
    return process.get_symbolizer()
        .get_module_cache()
        .get_module(frame.path)
        .symbolize_address(frame.offset, "")
        .back()
        .function;
  };
  const auto fatal_error_frame = std::ranges::find_if(
      frames, [&](auto& frame) { return get_function_name(frame).contains("Py_FatalError"); });
  if (fatal_error_frame == frames.end() || fatal_error_frame + 1 == frames.end()) return {};
  const unsigned expected_register =
      arch::kFunctionArgumentRegisters.at(get_function_name(*fatal_error_frame) == "Py_FatalError" ? 0 : 1);
  std::string message;
  for (const arch::AddressLoad& constant : arch::find_address_loads(
           memory.read_array<uint8_t>(fatal_error_frame[1].pc - kCodeScanBytes, kCodeScanBytes),
           fatal_error_frame[1].pc - kCodeScanBytes)) {
    const target::Mapping* mapping = process.get_mappings().find_mapping(constant.value);
    if (constant.destination_register == expected_register && !constant.is_indirect && mapping != nullptr &&
        !mapping->writable)
      message = read_first_line(memory, constant.value);
  }
  return message;
}

}  // namespace

AbortInfo classify_abort(target::Process& process, const Event& abort_event,
                         const arch::Registers& registers) {
  const auto& captured_message = process.get_heap().get_header().fatal_error;
  const std::string fatal_error(captured_message.data(),
                                strnlen(captured_message.data(), captured_message.size()));
  if (has_function_containing(abort_event, {"alloc_error"})) return {AbortInfo::kRustAllocationFailure};
  if (has_function_containing(abort_event, {"panicking::", "rust_panic"})) return {AbortInfo::kRustPanic};
  if (has_function_containing(abort_event,
                              {"std::terminate", "__cxxabiv1::__terminate", "__cxa_throw", "__cxa_rethrow",
                               "__cxa_call_terminate", "__gxx_personality", "rethrow_exception"})) {
    std::string type_name = read_exception_type(process.get_heap().get_memory(), registers);
    const bool was_thrown =
        !type_name.empty() || has_function_containing(abort_event, {"__cxa_throw", "__cxa_rethrow"});
    return {was_thrown ? AbortInfo::kException : AbortInfo::kTerminate, std::move(type_name)};
  }
  if (has_function_containing(abort_event, {"__assert_fail"})) return {AbortInfo::kAssertion};
  const bool is_capture_reliable =
      !fatal_error.empty() && process.get_heap().get_header().python.minor_version >= 10;
  if (is_capture_reliable ||
      has_function_containing(abort_event, {"Py_FatalError", "Py_ExitStatusException"}))
    return {AbortInfo::kPythonFatalError,
            fatal_error.empty() ? find_fatal_error_literal(process, registers) : fatal_error};
  return {};
}

}  // namespace whofreed::diagnose
