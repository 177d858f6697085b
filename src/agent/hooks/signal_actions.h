// Keeps the agent's handler installed for the fatal signals, and wraps the target's handlers of other
// signals. The target observes the actions that it set, and its handlers receive every signal that the agent
// does not handle.
#pragma once

#include <csignal>

namespace whofreed::agent::hooks {

void install_signal_handlers();

// As sigaction.
int set_signal_action(int signal_number, const struct sigaction* action, struct sigaction* old_action);

// Returns the action that the target set for a fatal signal. Resets an SA_RESETHAND action to SIG_DFL.
struct sigaction consume_target_action(int signal_number);

// Returns whether the target's handler replaced another one, to which it may pass the signal on.
bool has_replaced_handler(int signal_number);

// Really ignores the fault signals that the target ignores, so that they stay ignored across exec.
class ScopedIgnoredFaults {
 public:
  ScopedIgnoredFaults();
  ~ScopedIgnoredFaults();
  ScopedIgnoredFaults(const ScopedIgnoredFaults&) = delete;
  ScopedIgnoredFaults& operator=(const ScopedIgnoredFaults&) = delete;
};

}  // namespace whofreed::agent::hooks
