// Checks for leaks when a signal is about to terminate a process that has no handler for it.
#pragma once

#include <csignal>

namespace whofreed::agent::hooks {

// Returns whether the agent handles `signal_number` while its action is SIG_DFL. False without --leaks.
bool is_checked_termination_signal(int signal_number);

void on_termination_signal(int signal_number);

// Returns the action that stands for SIG_DFL.
struct sigaction make_termination_action();

}  // namespace whofreed::agent::hooks
