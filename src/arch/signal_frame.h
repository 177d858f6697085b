// Reads and modifies the context that the kernel saves for a signal handler.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <optional>
#include <span>

#include "arch/registers.h"

namespace whofreed::arch {

inline constexpr std::array<int, kProgramCounter + 1> kContextRegisterIndices{
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

inline uint64_t& get_saved_register(ucontext_t& context, unsigned register_number) {
  return reinterpret_cast<uint64_t&>(context.uc_mcontext.gregs[kContextRegisterIndices[register_number]]);
}

// Returns the offset of a saved register in a signal frame, relative to the stack pointer of the sigreturn
// trampoline.
constexpr size_t get_signal_frame_offset(unsigned register_number) {
  return offsetof(ucontext_t, uc_mcontext.gregs) + (kContextRegisterIndices[register_number] * kWordSize);
}

// The offset of the siginfo_t in a signal frame. The kernel's ucontext ends with a signal mask of one word.
inline constexpr size_t kSignalInfoOffset = offsetof(ucontext_t, uc_sigmask) + kWordSize;

inline Registers to_registers(ucontext_t& context) {
  Registers registers;
  for (unsigned i = 0; i <= kProgramCounter; ++i) registers.values[i] = get_saved_register(context, i);
  return registers;
}

// Returns the saved XMM registers, which can hold pointers because compilers use them to copy pointer pairs.
inline std::span<uint64_t> get_saved_vector_words(ucontext_t& context) {
  auto* fpu_state = context.uc_mcontext.fpregs;
  if (fpu_state == nullptr) return {};
  return {reinterpret_cast<uint64_t*>(&fpu_state->_xmm[0]), sizeof fpu_state->_xmm / kWordSize};
}

// Returns whether a SIGSEGV or SIGBUS may come from a non-canonical address, which has no si_addr.
constexpr bool may_be_noncanonical_fault(int signal_code) { return signal_code == SI_KERNEL; }
inline bool may_be_noncanonical_fault(const siginfo_t& info) {
  return may_be_noncanonical_fault(info.si_code);
}

struct Fault {
  int signal;
  int code;
  uint64_t address;
};

inline std::optional<Fault> get_fault(const ucontext_t& context) {
  enum Trap : uint8_t { kInvalidOpcode = 6, kGeneralProtection = 13, kPageFault = 14 };
  const auto& saved_registers = context.uc_mcontext.gregs;
  if (saved_registers[REG_TRAPNO] == kPageFault)
    return Fault{SIGSEGV, SEGV_MAPERR, static_cast<uint64_t>(saved_registers[REG_CR2])};
  if (saved_registers[REG_TRAPNO] == kGeneralProtection) return Fault{SIGSEGV, SI_KERNEL, 0};
  if (saved_registers[REG_TRAPNO] == kInvalidOpcode) return Fault{SIGILL, ILL_ILLOPN, 0};
  return std::nullopt;
}

}  // namespace whofreed::arch
