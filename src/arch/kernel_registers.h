// Interprets `user_regs_struct`, the register format of ptrace and core files.
#pragma once

#include <sys/user.h>

#include <cerrno>
#include <optional>

#include "arch/registers.h"

namespace whofreed::arch {

inline Registers to_registers(const user_regs_struct& saved) {
  return {{saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi, saved.rbp, saved.rsp, saved.r8,
           saved.r9, saved.r10, saved.r11, saved.r12, saved.r13, saved.r14, saved.r15, saved.rip}};
}

inline uint64_t get_thread_pointer(const user_regs_struct& saved) { return saved.fs_base; }

// Returns the number of the system call that was interrupted when the thread stopped, if any.
inline std::optional<long> get_interrupted_system_call(const user_regs_struct& saved) {
  // The kernel-internal codes from ERESTARTSYS to ERESTART_RESTARTBLOCK.
  constexpr long kFirstRestartCode = 512;
  constexpr long kLastRestartCode = 516;
  const long error_number = -static_cast<long>(saved.rax);
  const auto system_call_number = static_cast<long>(saved.orig_rax);
  const bool is_interrupted =
      system_call_number >= 0 &&
      (error_number == EINTR || (error_number >= kFirstRestartCode && error_number <= kLastRestartCode));
  return is_interrupted ? std::optional(system_call_number) : std::nullopt;
}

// Modifies `saved` so that a system call that failed with EINTR restarts, unless a signal handler runs first.
// Returns false if there is no such call.
inline bool restart_interrupted_system_call(user_regs_struct& saved) {
  constexpr long kRestartNoHandlerCode = 514;
  const auto result = static_cast<long>(saved.rax);
  if (!get_interrupted_system_call(saved) || result != -EINTR) return false;
  saved.rax = -kRestartNoHandlerCode;
  return true;
}

}  // namespace whofreed::arch
