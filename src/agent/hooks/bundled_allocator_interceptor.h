// Serves the calls of a module's bundled allocator from the instrumented heap.
#pragma once

#include <atomic>
#include <cstdint>

#include "protocol/allocator_calls.h"

namespace whofreed::agent::hooks {

struct RedirectedCall {
  protocol::AllocatorCall call;
  // While false, new blocks come from the original allocator.
  std::atomic<bool> may_allocate = false;
};

// Replaces `redirected.call.function`, whose arguments it receives. A block of the original allocator is
// passed on to it.
uintptr_t intercept_allocator_call(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                                   const RedirectedCall& redirected);

}  // namespace whofreed::agent::hooks
