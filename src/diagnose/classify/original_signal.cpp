#include "diagnose/classify/original_signal.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <optional>
#include <span>

#include "arch/signal_frame.h"
#include "os/signals.h"
#include "runtimes/runtime_modules.h"

namespace whofreed::diagnose {
namespace {

using protocol::Signal;

// Returns nullopt unless `frames` ends with the sigreturn trampoline and a frame that a fault interrupted.
std::optional<Signal> read_handled_fault(const target::HeapReader& heap,
                                         std::span<const target::UnwoundFrame> frames) {
  const uint64_t context_address = frames[frames.size() - 2].sp;
  auto context = heap.get_memory().read<ucontext_t>(context_address);
  const arch::Registers registers = arch::to_registers(context);
  if (registers.get_pc() != frames.back().pc) return std::nullopt;
  if (!heap.has_agent()) {
    return arch::get_fault(context).transform(
        [&](const arch::Fault& fault) { return Signal{fault.signal, fault.code, fault.address, registers}; });
  }
  // The kernel stores a siginfo_t only for a handler with SA_SIGINFO, which the agent's has.
  if (frames.size() < 3 || !frames[frames.size() - 3].path.ends_with(runtimes::kAgentFileName))
    return std::nullopt;
  const auto info = heap.get_memory().read<siginfo_t>(context_address + arch::kSignalInfoOffset);
  if (!is_crash_signal(info.si_signo) || info.si_code <= 0) return std::nullopt;
  return Signal{info.si_signo, info.si_code, reinterpret_cast<uint64_t>(info.si_addr), registers};
}

// Unwinds from `registers` as far as the first JIT frame. The runtime has turned any fault below that frame
// into an exception, and resumed the program on top of the signal frame.
std::vector<target::UnwoundFrame> unwind_to_jit_frame(target::Process& process,
                                                      const arch::Registers& registers) {
  std::vector<target::UnwoundFrame> frames = process.get_unwinder().unwind_stack(registers);
  const auto jit_frame = std::ranges::find_if(frames, [](const target::UnwoundFrame& frame) {
    return frame.jit_location.pc != 0 || frame.jit_location.method != 0;
  });
  frames.erase(std::ranges::next(jit_frame, 1, frames.end()), frames.end());
  return frames;
}

// Returns whether the thread with `registers` is in the handler of a fault at `pc`.
bool is_handling_fault(target::Process& process, const arch::Registers& registers, uint64_t pc) {
  // After a jump to a non-executable `pc`, unwinding stops in the agent's signal handler.
  const target::Mapping* code_mapping = process.get_mappings().find_mapping(pc);
  const bool is_executable = code_mapping != nullptr && code_mapping->executable;
  return std::ranges::any_of(unwind_to_jit_frame(process, registers), [&](const target::UnwoundFrame& frame) {
    // .NET leaves the signal stack, and makes `pc` the return address of its handler.
    return is_executable ? frame.pc == pc || frame.pc + 1 == pc
                         : frame.path.ends_with(runtimes::kAgentFileName);
  });
}

// A handler may fault in turn, as HotSpot's does when it probes memory for its error log, so the outermost
// fault is the original.
Signal find_outermost_fault(target::Process& process, Signal signal) {
  const std::vector<target::UnwoundFrame> frames = unwind_to_jit_frame(process, signal.registers);
  for (size_t i = 1; i < frames.size(); ++i) {
    // A JIT frame has no path, and is never marked as interrupted.
    if (frames[i].interrupted || frames[i].path.empty())
      signal = read_handled_fault(process.get_heap(), std::span(frames).first(i + 1)).value_or(signal);
  }
  return signal;
}

}  // namespace

Signal find_original_signal(target::Process& process, const protocol::Message& message) {
  if (message.type != protocol::MessageType::kFatalSignal) return message.signal;
  Signal handled_signal = message.handled_signal;
  // A signal that its own handler raises, as Node.js does, is delivered after that handler has returned, with
  // the registers of the fault.
  if (message.signal.code == SI_TKILL && handled_signal.registers.values == message.signal.registers.values) {
    handled_signal.number = message.signal.number;
    return handled_signal;
  }
  const bool is_in_handler =
      handled_signal.number != 0 &&
      is_handling_fault(process, message.signal.registers, handled_signal.registers.get_pc());
  return find_outermost_fault(process, is_in_handler ? handled_signal : message.signal);
}

bool is_crash_handler_probe(target::Process& process, const protocol::Message& message) {
  // The agent keeps the code of the last handled fault, so most threads need no unwinding.
  if (message.type != protocol::MessageType::kFault || message.handled_signal.code == 0) return false;
  const target::Mapping* mapping = process.get_mappings().find_mapping(message.signal.registers.get_pc());
  return mapping != nullptr &&
         runtimes::matches_any_runtime(&runtimes::Descriptor::is_jit_module,
                                       std::filesystem::path(mapping->path).filename().native()) &&
         find_outermost_fault(process, message.signal).registers.get_sp() !=
             message.signal.registers.get_sp();
}

}  // namespace whofreed::diagnose
