// Captures the Python stack of the calling thread, through a per-thread cache. Never acquires the GIL.
// agent/thread/runtime.h documents these functions.
#pragma once

#include "agent/thread/runtime.h"

namespace whofreed::agent::cpython {

runtime::ManagedLocation capture_location(ThreadState& thread);
runtime::ManagedLocation store_pending_location(ThreadState& thread, bool is_mixed);
bool is_extension_active(ThreadState& thread, runtime::ManagedLocation location);

}  // namespace whofreed::agent::cpython
