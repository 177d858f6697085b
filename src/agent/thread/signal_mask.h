// Emulates the blocking of SIGSEGV and SIGBUS. A fault whose signal is really blocked kills the process
// without a report, so the kernel's mask omits them while the program observes the mask that it set. Masks
// have the kernel's format. Every function is async-signal-safe.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace whofreed::agent::inline thread {

// Moves the fault signals from the calling thread's real mask to its emulated mask, and adds
// `inherited_mask`.
void start_mask_emulation(uint64_t inherited_mask = 0);

// Returns the fault signals that are blocked only by emulation in the calling thread, or in `context`.
uint64_t get_emulated_mask();
uint64_t get_emulated_mask(const ucontext_t& context);

// Call it before libc restores `real_mask` from a jmp_buf or a ucontext_t.
void set_emulated_mask(uint64_t emulated_mask, uint64_t real_mask);

// As pthread_sigmask, with `change_real_mask` as the underlying call.
using MaskFunction = int (*)(int how, const sigset_t* set, sigset_t* old_set);
int change_program_mask(MaskFunction change_real_mask, int how, const sigset_t* set, sigset_t* old_set);

// Makes a signal that was sent while it is blocked by emulation pending: blocks it in `context` and queues it
// again. It stays really blocked until the program next sets the mask.
void defer_signal(siginfo_t& info, ucontext_t& context);

// Really blocks the emulated signals, so that a new program inherits them.
class ScopedRealMask {
 public:
  ScopedRealMask();
  ~ScopedRealMask();
  ScopedRealMask(const ScopedRealMask&) = delete;
  ScopedRealMask& operator=(const ScopedRealMask&) = delete;

 private:
  uint64_t added_mask_ = 0;
};

// Suspends the emulation while a call such as sigsuspend or ppoll replaces the real mask with `wait_mask`.
class ScopedWaitMask {
 public:
  explicit ScopedWaitMask(uint64_t wait_mask);
  ~ScopedWaitMask();
  ScopedWaitMask(const ScopedWaitMask&) = delete;
  ScopedWaitMask& operator=(const ScopedWaitMask&) = delete;
};

// Surrounds the program's signal handler. Adds `handler_mask` to the emulated mask, and afterwards restores
// the mask from `context`, as sigreturn does.
class ScopedHandlerMask {
 public:
  ScopedHandlerMask(ucontext_t& context, uint64_t handler_mask);
  ~ScopedHandlerMask();
  ScopedHandlerMask(const ScopedHandlerMask&) = delete;
  ScopedHandlerMask& operator=(const ScopedHandlerMask&) = delete;

 private:
  uint64_t& context_mask_;
  uint64_t really_blocked_mask_;
  uint64_t wait_mask_;
  bool was_waiting_;
};

}  // namespace whofreed::agent::inline thread
