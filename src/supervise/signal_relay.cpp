#include "supervise/signal_relay.h"

#include <sys/signalfd.h>

#include <system_error>
#include <utility>

namespace whofreed::supervise {
namespace {

// Saves the original state in `inherited_signals`, and returns a signalfd for the blocked signals.
Descriptor block_signals(InheritedSignals& inherited_signals) {
  sigset_t blocked_signals;
  sigfillset(&blocked_signals);
  // Synchronous faults in the supervisor keep their default action.
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS})
    sigdelset(&blocked_signals, signal_number);
  pthread_sigmask(SIG_BLOCK, &blocked_signals, &inherited_signals.mask);
  // If SIGCHLD were ignored, the kernel would discard the command's exit status.
  const struct sigaction default_action{};
  sigaction(SIGCHLD, &default_action, &inherited_signals.sigchld_action);
  Descriptor signal_fd(signalfd(-1, &blocked_signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signal_fd) throw std::system_error(errno, std::generic_category(), "cannot create a signalfd");
  return signal_fd;
}

}  // namespace

SignalRelay::SignalRelay() : signal_fd_(block_signals(inherited_signals_)) {}

void SignalRelay::forward_signals(pid_t command_pid, const ProcessTree& process_tree) {
  for (signalfd_siginfo signal_info{};
       read(signal_fd_.get(), &signal_info, sizeof signal_info) == sizeof signal_info;) {
    const auto signal_number = static_cast<int>(signal_info.ssi_signo);
    const auto sender_pid = static_cast<pid_t>(signal_info.ssi_pid);
    received_sigtstp_ = received_sigtstp_ || signal_number == SIGTSTP;
    if (signal_number == SIGCHLD || command_pid == 0) continue;
    const bool is_group_signal = group_signal_detector_.consume_signal(signal_number, sender_pid);
    if (is_group_signal && getpgid(command_pid) == getpgrp()) continue;
    // A terminal hangup signals only the session leader. An alarm set before exec is meant for the command.
    const bool is_supervisor_only =
        (signal_number == SIGHUP && getsid(0) == getpid()) || signal_number == SIGALRM;
    const bool is_external =
        signal_info.ssi_code <= 0 && sender_pid != getpid() && !process_tree.has_descendant(sender_pid);
    if (is_external || (signal_info.ssi_code > 0 && is_supervisor_only)) kill(command_pid, signal_number);
  }
}

std::chrono::nanoseconds SignalRelay::propagate_stop(pid_t command_pid, int stop_signal) {
  // A process that sends SIGSTOP to `command_pid` will send SIGCONT only to that pid, which would leave the
  // supervisor stopped.
  if (!std::exchange(received_sigtstp_, false) && stop_signal == SIGSTOP) return {};
  const auto start_time = std::chrono::steady_clock::now();
  sigset_t stop_signal_set;
  sigemptyset(&stop_signal_set);
  sigaddset(&stop_signal_set, stop_signal);
  kill(getpid(), stop_signal);
  pthread_sigmask(SIG_UNBLOCK, &stop_signal_set, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop_signal_set, nullptr);
  // A command in a different process group does not receive the shell's SIGCONT.
  if (getpgid(command_pid) != getpgrp()) kill(command_pid, SIGCONT);
  return std::chrono::steady_clock::now() - start_time;
}

}  // namespace whofreed::supervise
