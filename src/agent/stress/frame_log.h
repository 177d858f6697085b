// Logs the address ranges of stack frames, so that a pointer into a returned frame can be attributed to its
// function. Passing an address to another thread requires a lock or a new thread, so frames are logged then.
#pragma once

#include "agent/base/process.h"
#include "arch/caller.h"

namespace whofreed::agent::stress {

inline bool is_frame_log_enabled() { return (process.settings.exact | process.settings.delays) != 0; }

void log_frames(arch::Caller caller);

}  // namespace whofreed::agent::stress
