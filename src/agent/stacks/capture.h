// Captures a call site: the native stack, the managed location and the thread number.
#pragma once

#include "agent/thread/thread_state.h"
#include "arch/caller.h"
#include "protocol/blocks.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::stacks {

// How strongly blocks from an allocation site are preferred for guard pages.
enum class SamplingPriority : uint8_t {
  // Runtime startup, JIT compilation or an import: most sites, with blocks that are rarely freed.
  kNone,
  kLibrary,
  kUser,
  kWatched,  // the faulting allocation site that a hunt has identified
};

struct CapturedCallSite {
  protocol::CallSiteInfo info;
  SamplingPriority priority;
};

// `thread` must be the calling thread's. A reentrant call returns only the thread number.
CapturedCallSite capture_call_site(ThreadState& thread, arch::Caller caller,
                                   protocol::InterceptedFunction function);

// Returns whether the calling thread is inside a stack capture.
bool is_capturing();

}  // namespace whofreed::agent::stacks
