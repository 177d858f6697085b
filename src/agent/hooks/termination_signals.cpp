#include "agent/hooks/termination_signals.h"

#include "agent/base/process.h"
#include "agent/base/signals.h"
#include "agent/thread/leak_check.h"
#include "arch/system_call.h"

namespace whofreed::agent::hooks {

bool is_checked_termination_signal(int signal_number) {
  return process.settings.leaks != 0 && (signal_number == SIGHUP || signal_number == SIGINT ||
                                         signal_number == SIGQUIT || signal_number == SIGTERM);
}

void on_termination_signal(int signal_number) {
  // The default action does not terminate the first process of a PID namespace.
  if (arch::invoke_system_call(SYS_getpid) == 1) return;
  request_leak_check();
  terminate_with_signal(signal_number);
}

struct sigaction make_termination_action() {
  struct sigaction action{};
  action.sa_handler = on_termination_signal;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  // None of the program's handlers may run in a thread that should already have terminated.
  get_kernel_mask(action.sa_mask) = ~kFaultSignals;
  return action;
}

}  // namespace whofreed::agent::hooks
