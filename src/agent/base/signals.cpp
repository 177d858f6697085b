#include "agent/base/signals.h"

#include "arch/system_call.h"

namespace whofreed::agent::inline base {

using arch::invoke_system_call;

uint64_t change_signal_mask(int how, uint64_t mask) {
  uint64_t previous_mask = 0;
  invoke_system_call(SYS_rt_sigprocmask, how, &mask, &previous_mask, sizeof mask);
  return previous_mask;
}

uint64_t unblock_fault_signals() { return change_signal_mask(SIG_UNBLOCK, kFaultSignals) & kFaultSignals; }

bool restore_default_action(int signal_number) {
  const struct sigaction action{};
  return invoke_system_call(SYS_rt_sigaction, signal_number, &action, nullptr, sizeof(uint64_t)) == 0;
}

void terminate_with_signal(int signal_number) {
  if (restore_default_action(signal_number)) {
    change_signal_mask(SIG_UNBLOCK, to_signal_bit(signal_number));
    invoke_system_call(SYS_tgkill, invoke_system_call(SYS_getpid), invoke_system_call(SYS_gettid),
                       signal_number);
  }
  // A seccomp filter that forbids this call terminates the process too.
  while (true) arch::enter_kernel(SYS_exit_group, {128 + signal_number});
}

}  // namespace whofreed::agent::inline base
