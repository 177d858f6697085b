// Records a history of mapped and unmapped ranges, which the supervisor reads after a fatal fault.
#pragma once

#include "arch/caller.h"
#include "protocol/process_state.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::hooks {

// Another allocator may call mmap from a signal handler, or before the agent is initialized.
bool can_capture_call_site();
// Returns an empty call site unless can_capture_call_site().
protocol::CallSiteInfo try_capture_call_site(arch::Caller caller, protocol::InterceptedFunction function);

// `commits_memory` is true for an anonymous writable mapping, which counts toward heap growth.
void record_mapping(protocol::Range range, protocol::CallSiteInfo call_site, bool commits_memory);
void record_unmapping(protocol::Range range, protocol::CallSiteInfo call_site);

}  // namespace whofreed::agent::hooks
