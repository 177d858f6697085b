// Reads the live and recorded stacks of a process. The result omits the agent's frames, and can be
// symbolized after the process has terminated.
#pragma once

#include "target/process.h"
#include "target/raw_stack.h"
#include "target/thread_sample.h"

namespace whofreed::target {

// `python_thread_state` is the address of the thread's PyThreadState, or 0.
RawStack read_live_stack(Process& process, const ThreadSample& thread, uint64_t python_thread_state);

// Omits the innermost `skip_count` native frames.
RawStack load_recorded_stack(Process& process, protocol::CallSiteInfo call_site, size_t skip_count = 0);

}  // namespace whofreed::target
