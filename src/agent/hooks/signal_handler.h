// The agent's signal handler: handles the faults that the agent caused, forwards other signals to the target,
// and reports fatal ones.
#pragma once

#include <csignal>

namespace whofreed::agent::hooks {

void on_signal(int signal_number, siginfo_t* info, void* raw_context);

}  // namespace whofreed::agent::hooks
