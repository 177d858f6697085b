// Keeps each thread able to receive a fault: SIGSEGV and SIGBUS stay unblocked, and an alternate signal stack
// stays installed. The target observes the mask and the stack that it set.
#include "agent/hooks/signal_mask_interceptors.h"

#include <cerrno>

#include "agent/base/real.h"
#include "agent/base/signals.h"
#include "agent/hooks/kernel_arguments.h"
#include "agent/thread/signal_mask.h"
#include "agent/thread/signal_stack.h"
#include "arch/safe_load.h"
#include "arch/system_call.h"

namespace whofreed::agent::hooks {
namespace {

int set_mask(int how, const sigset_t* set, sigset_t* old_set) {
  return change_program_mask([](auto... arguments) { return real::pthread_sigmask(arguments...); }, how, set,
                             check_pointer(old_set, "sigprocmask"));
}

int store_error_number(int error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}

int set_mask_of_signal(int how, int signal_number) {
  sigset_t set{};
  return sigaddset(&set, signal_number) != 0 ? -1 : set_mask(how, &set, nullptr);
}

// The BSD functions take and return the first 32 signals as an int.
int set_bsd_mask(int how, int mask) {
  sigset_t set{};
  get_kernel_mask(set) = static_cast<unsigned>(mask);
  set_mask(how, &set, &set);
  return static_cast<int>(get_kernel_mask(set));
}

}  // namespace

int emulate_rt_sigprocmask(int how, const sigset_t* set, sigset_t* old_set) {
  const auto invoke_kernel = [](int real_how, const sigset_t* real_set, sigset_t* real_old_set) {
    using arch::to_argument;
    return -static_cast<int>(arch::enter_kernel(
        SYS_rt_sigprocmask, {real_how, to_argument(real_set), to_argument(real_old_set), sizeof(uint64_t)}));
  };
  // Programs probe an address with this call and an invalid `how`, and expect EFAULT if it is unreadable.
  const bool has_fault_signals =
      set != nullptr && (arch::safe_load(reinterpret_cast<uintptr_t>(set)) & kFaultSignals) != 0;
  const bool is_readable = set == nullptr || has_fault_signals || invoke_kernel(-1, set, nullptr) != EFAULT;
  return store_error_number(is_readable ? change_program_mask(invoke_kernel, how, set, old_set) : EFAULT);
}

void finish_signal_stack_change(const stack_t* stack, stack_t* old_stack) {
  if (current_thread_state == nullptr) return;
  const bool is_disabling = stack != nullptr && (stack->ss_flags & SS_DISABLE) != 0;
  if (old_stack != nullptr && is_agent_signal_stack(*current_thread_state, *old_stack))
    *old_stack = {nullptr, SS_DISABLE, 0};
  if (is_disabling) install_agent_signal_stack(*current_thread_state);
}

WHOFREED_HOOK int pthread_sigmask(int how, const sigset_t* set, sigset_t* old_set) noexcept {
  return set_mask(how, set, old_set);
}

WHOFREED_HOOK int sigprocmask(int how, const sigset_t* set, sigset_t* old_set) noexcept {
  return store_error_number(set_mask(how, set, old_set));
}

WHOFREED_HOOK int sighold(int signal_number) noexcept { return set_mask_of_signal(SIG_BLOCK, signal_number); }
WHOFREED_HOOK int sigrelse(int signal_number) noexcept {
  return set_mask_of_signal(SIG_UNBLOCK, signal_number);
}
WHOFREED_HOOK int sigblock(int mask) noexcept { return set_bsd_mask(SIG_BLOCK, mask); }
WHOFREED_HOOK int sigsetmask(int mask) noexcept { return set_bsd_mask(SIG_SETMASK, mask); }
WHOFREED_HOOK int siggetmask() noexcept { return set_bsd_mask(SIG_BLOCK, 0); }

WHOFREED_HOOK int sigaltstack(const stack_t* stack, stack_t* old_stack) noexcept {
  stack = check_pointer(stack, __func__);
  old_stack = check_pointer(old_stack, __func__);
  if (real::sigaltstack(stack, old_stack) != 0) return -1;
  finish_signal_stack_change(stack, old_stack);
  return 0;
}

}  // namespace whofreed::agent::hooks
