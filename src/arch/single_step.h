// Executes one instruction of an interrupted thread and then raises SIGTRAP, by means of the trap flag.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace whofreed::arch {

inline constexpr greg_t kTrapFlag = 0x100;

// Whether a hardware watchpoint raises its signal once the write is complete, so that the handler can read
// the new value and return without single-stepping.
inline constexpr bool kWatchpointTrapsAfterWrite = true;

// Takes effect when the signal handler that received `context` returns.
inline void begin_single_step(ucontext_t& context) {
  sigdelset(&context.uc_sigmask, SIGTRAP);
  context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag;
}

inline void end_single_step(ucontext_t& context) { context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag; }

// `info` must describe a SIGTRAP.
inline bool is_single_step_trap(const siginfo_t& info) { return info.si_code == TRAP_TRACE; }

}  // namespace whofreed::arch
