// Terminates whofreed by the command's fatal signal. A parent can tell that from an exit with 128+N: bash,
// for example, abandons a script on Ctrl-C only if its child died of SIGINT.
#pragma once

#include <sys/prctl.h>

#include <csignal>

#include "cli/output.h"
#include "finding/finding.h"

namespace whofreed::cli {

// Raises the signal of `outcome` if `exit_status` stands for it and whofreed did not kill the command itself.
// Otherwise returns `exit_status`, as it also does in a PID namespace's init, which is immune to the signal.
inline int propagate_fatal_signal(int exit_status, const Outcome& outcome) {
  const int signal_number = outcome.signal.value_or(0);
  if (signal_number == 0 || exit_status != kSignalExitStatusBase + signal_number || outcome.halted ||
      outcome.timed_out)
    return exit_status;
  prctl(PR_SET_DUMPABLE, 0);  // the supervisor's core dump would overwrite the command's
  const struct sigaction default_action{};
  sigaction(signal_number, &default_action, nullptr);
  sigset_t signal_set;
  sigemptyset(&signal_set);
  sigaddset(&signal_set, signal_number);
  pthread_sigmask(SIG_UNBLOCK, &signal_set, nullptr);
  static_cast<void>(raise(signal_number));
  return exit_status;
}

}  // namespace whofreed::cli
