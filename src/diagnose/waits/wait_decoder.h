// Determines what each thread of a process is blocked on.
#pragma once

#include <vector>

#include "diagnose/waits/wait.h"
#include "diagnose/waits/wait_context.h"

namespace whofreed::diagnose {

// Returns one Wait per element of `context.threads`, in the same order.
std::vector<Wait> decode_waits(const WaitContext& context);

// Returns whether `thread` is blocked on a futex with no timeout. Every deadlock has at least one such
// thread.
bool is_in_untimed_futex_wait(const target::ThreadSample& thread);

}  // namespace whofreed::diagnose
