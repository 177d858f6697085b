// Recognizes the system call instruction around the program counter of a thread that a signal interrupted.
#pragma once

#include <cstdint>
#include <optional>

#include "arch/instruction.h"
#include "arch/registers.h"

namespace whofreed::arch {

// To restart a system call, the kernel rewinds the program counter and restores the call's number. Returns
// that number, or nullopt if the program counter is not at a system call instruction.
template <class Reader>
std::optional<long> find_restarted_system_call(const Reader& memory, const Registers& registers) {
  constexpr unsigned kSystemCallNumberRegister = 0;
  if (memory.template read<uint16_t>(registers.get_pc()) != kSystemCallOpcode) return std::nullopt;
  return static_cast<long>(registers.values[kSystemCallNumberRegister]);
}

template <class Reader>
bool is_after_system_call(const Reader& memory, const Registers& registers) {
  return memory.template read<uint16_t>(registers.get_pc() - sizeof kSystemCallOpcode) == kSystemCallOpcode;
}

}  // namespace whofreed::arch
