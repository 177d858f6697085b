// Records where each thread was created and, in a child process, which threads did not survive the fork.
#pragma once

#include "agent/thread/thread_state.h"
#include "protocol/blocks.h"

namespace whofreed::agent::hooks {

// Call in the creating thread, before `thread` starts.
void record_thread_creation(ThreadState& thread, protocol::CallSiteInfo creation_site);
// `thread` must be the calling thread's.
void record_thread_start(const ThreadState& thread);

}  // namespace whofreed::agent::hooks
