// Signal operations that bypass the agent's interceptors. All are async-signal-safe.
#pragma once

#include <csignal>
#include <cstdint>

namespace whofreed::agent::inline base {

// Signal masks have the kernel's format, which is the first word of a sigset_t.
constexpr uint64_t to_signal_bit(int signal_number) { return uint64_t{1} << (signal_number - 1); }
inline constexpr uint64_t kFaultSignals = to_signal_bit(SIGSEGV) | to_signal_bit(SIGBUS);

inline uint64_t& get_kernel_mask(sigset_t& set) { return *reinterpret_cast<uint64_t*>(&set); }
inline uint64_t get_kernel_mask(const sigset_t& set) { return *reinterpret_cast<const uint64_t*>(&set); }

// `how` is as for sigprocmask. Returns the previous mask.
uint64_t change_signal_mask(int how, uint64_t mask);

// Unblocks SIGSEGV and SIGBUS: a fault whose signal is blocked kills the process without a report. Returns
// those that were blocked, as a kernel signal mask.
uint64_t unblock_fault_signals();

// Installs SIG_DFL, for a signal that is about to be raised again. Returns false if a seccomp filter forbids
// it.
bool restore_default_action(int signal_number);
[[noreturn]] void terminate_with_signal(int signal_number);

}  // namespace whofreed::agent::inline base
