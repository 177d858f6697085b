// The emulation of the system calls that change a thread's signal mask and signal stack.
#pragma once

#include <csignal>

namespace whofreed::agent::hooks {

// Returns 0, or -1 with errno set, as syscall() does.
int emulate_rt_sigprocmask(int how, const sigset_t* set, sigset_t* old_set);

// Call after a successful sigaltstack. Hides the agent's stack, and installs it if the program has disabled
// its own.
void finish_signal_stack_change(const stack_t* stack, stack_t* old_stack);

}  // namespace whofreed::agent::hooks
