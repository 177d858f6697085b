// Identifies the object that contains a futex, and its owners, using the layouts of glibc's locks.
#pragma once

#include "diagnose/waits/system_call_decoder.h"
#include "diagnose/waits/wait.h"
#include "diagnose/waits/wait_context.h"

namespace whofreed::diagnose {

// Thread `thread_index` is blocked on `futex`. The caller sets `is_blocked_indefinitely` and
// `is_process_shared`.
Wait decode_lock_wait(const WaitContext& context, size_t thread_index, const FutexWait& futex);

}  // namespace whofreed::diagnose
