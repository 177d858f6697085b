// Each thread's alternate signal stack, for reporting a stack overflow. The target's SA_ONSTACK handlers also
// run on it.
#pragma once

#include <csignal>

#include "agent/thread/thread_state.h"

namespace whofreed::agent::inline thread {

// `thread` must be the calling thread's.
void install_agent_signal_stack(ThreadState& thread);
bool is_agent_signal_stack(ThreadState& thread, const stack_t& stack);

}  // namespace whofreed::agent::inline thread
