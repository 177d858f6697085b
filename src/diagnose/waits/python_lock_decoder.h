// Identifies the owners of CPython's locks, which are implemented with semaphores.
#pragma once

#include "diagnose/waits/wait.h"
#include "diagnose/waits/wait_context.h"

namespace whofreed::diagnose {

// Thread `thread_index` has a Python thread state, and is blocked on the semaphore at `semaphore_address`.
Wait decode_python_lock_wait(const WaitContext& context, size_t thread_index, uint64_t semaphore_address);

}  // namespace whofreed::diagnose
