#include "agent/thread/signal_mask.h"

#include <utility>

#include "agent/base/process.h"
#include "agent/base/signals.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline thread {
namespace {

using arch::invoke_system_call;

struct MaskState {
  uint64_t emulated_mask = 0;
  // The other signals that were blocked together with `emulated_mask`. If one is no longer blocked, a direct
  // system call has replaced the mask, as Go does in each new thread, and `emulated_mask` is stale.
  uint64_t accompanying_mask = 0;
  uint64_t wait_mask = 0;
  bool is_waiting = false;
  // A vfork child shares this state with its parent. The child with this pid uses only its real mask.
  pid_t detached_child_pid = 0;
};
constinit thread_local MaskState mask_state;

uint64_t get_valid_mask(uint64_t real_mask) {
  return (mask_state.accompanying_mask & ~real_mask) == 0 ? mask_state.emulated_mask : 0;
}

uint64_t read_real_mask() { return change_signal_mask(SIG_BLOCK, 0); }

// In a vfork child, moves the emulated mask to the real one and returns true.
bool detach_vfork_child() {
  const auto pid = static_cast<pid_t>(invoke_system_call(SYS_getpid));
  if (pid == process.pid) return false;
  if (std::exchange(mask_state.detached_child_pid, pid) != pid)
    change_signal_mask(SIG_BLOCK, get_emulated_mask());
  return true;
}

}  // namespace

void start_mask_emulation(uint64_t inherited_mask) {
  const uint64_t real_mask = read_real_mask();
  set_emulated_mask(get_valid_mask(real_mask) | inherited_mask | real_mask, real_mask);
  if ((real_mask & kFaultSignals) != 0) unblock_fault_signals();
}

uint64_t get_emulated_mask() {
  if (mask_state.emulated_mask == 0 || mask_state.accompanying_mask == 0) return mask_state.emulated_mask;
  return get_valid_mask(read_real_mask());
}

uint64_t get_emulated_mask(const ucontext_t& context) {
  return mask_state.is_waiting ? 0 : get_valid_mask(get_kernel_mask(context.uc_sigmask));
}

void set_emulated_mask(uint64_t emulated_mask, uint64_t real_mask) {
  // The kernel never blocks these two, and glibc does not block its two internal signals.
  constexpr uint64_t kUnblockableSignals = to_signal_bit(SIGKILL) | to_signal_bit(SIGSTOP) |
                                           to_signal_bit(__SIGRTMIN) | to_signal_bit(__SIGRTMIN + 1);
  mask_state.emulated_mask = emulated_mask & kFaultSignals;
  mask_state.accompanying_mask = real_mask & ~(kFaultSignals | kUnblockableSignals);
  mask_state.is_waiting = false;
}

int change_program_mask(MaskFunction change_real_mask, int how, const sigset_t* set, sigset_t* old_set) {
  const uint64_t requested_mask = set != nullptr ? get_kernel_mask(*set) : 0;
  if (((mask_state.emulated_mask | requested_mask) & kFaultSignals) == 0 || process.state_header == nullptr ||
      (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK && set != nullptr) ||
      detach_vfork_child())
    return change_real_mask(how, set, old_set);
  if (set == nullptr) how = SIG_BLOCK;
  const auto apply_request = [&](uint64_t mask) {
    if (how == SIG_SETMASK) return requested_mask;
    return how == SIG_BLOCK ? mask | requested_mask : mask & ~requested_mask;
  };
  const uint64_t previous_real_mask = read_real_mask();
  const uint64_t previous_emulated_mask = get_valid_mask(previous_real_mask);
  // This comes first, because the real call delivers the pending signals that it unblocks.
  set_emulated_mask(apply_request(previous_emulated_mask),
                    apply_request(previous_real_mask) & previous_real_mask);
  sigset_t real_set{};
  get_kernel_mask(real_set) = how == SIG_UNBLOCK ? requested_mask : requested_mask & ~kFaultSignals;
  if (const int error = change_real_mask(how, &real_set, old_set)) return error;
  set_emulated_mask(mask_state.emulated_mask, apply_request(previous_real_mask));
  if (old_set != nullptr) get_kernel_mask(*old_set) |= previous_emulated_mask;
  return 0;
}

void defer_signal(siginfo_t& info, ucontext_t& context) {
  get_kernel_mask(context.uc_sigmask) |= to_signal_bit(info.si_signo);
  change_signal_mask(SIG_BLOCK, to_signal_bit(info.si_signo));
  // The kernel accepts any si_code only for the caller's own thread id, which also selects its process.
  const long thread_id = invoke_system_call(SYS_gettid);
  if (info.si_code == SI_TKILL) {
    invoke_system_call(SYS_rt_tgsigqueueinfo, invoke_system_call(SYS_getpid), thread_id, info.si_signo,
                       &info);
  } else {
    invoke_system_call(SYS_rt_sigqueueinfo, thread_id, info.si_signo, &info);
  }
}

ScopedRealMask::ScopedRealMask() {
  if (mask_state.emulated_mask == 0 || detach_vfork_child()) return;
  const uint64_t emulated_mask = get_emulated_mask();
  added_mask_ = emulated_mask & ~change_signal_mask(SIG_BLOCK, emulated_mask);
}

ScopedRealMask::~ScopedRealMask() {
  if (added_mask_ != 0) change_signal_mask(SIG_UNBLOCK, added_mask_);
}

ScopedWaitMask::ScopedWaitMask(uint64_t wait_mask) {
  mask_state.wait_mask = wait_mask & kFaultSignals;
  mask_state.is_waiting = true;
}

ScopedWaitMask::~ScopedWaitMask() { mask_state.is_waiting = false; }

ScopedHandlerMask::ScopedHandlerMask(ucontext_t& context, uint64_t handler_mask)
    : context_mask_(get_kernel_mask(context.uc_sigmask)),
      really_blocked_mask_(context_mask_ & kFaultSignals),
      wait_mask_(mask_state.wait_mask),
      was_waiting_(mask_state.is_waiting) {
  const uint64_t interrupted_mask = get_valid_mask(context_mask_);
  context_mask_ |= interrupted_mask;
  set_emulated_mask((was_waiting_ ? wait_mask_ : interrupted_mask) | handler_mask,
                    (was_waiting_ ? 0 : context_mask_) | handler_mask);
  if (was_waiting_ && wait_mask_ != 0) change_signal_mask(SIG_UNBLOCK, wait_mask_);
}

ScopedHandlerMask::~ScopedHandlerMask() {
  set_emulated_mask(context_mask_, context_mask_);
  context_mask_ &= ~kFaultSignals | really_blocked_mask_;
  mask_state.wait_mask = wait_mask_;
  mask_state.is_waiting = was_waiting_;
}

}  // namespace whofreed::agent::inline thread
