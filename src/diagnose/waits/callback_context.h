// Recognizes from its stack that a thread is running code that interrupted other code.
#pragma once

#include <cstdint>

#include "diagnose/waits/thread_activity.h"

namespace whofreed::diagnose {

enum class CallbackContext : uint8_t { kNone, kFinalizer, kGarbageCollection, kNativeCallback };

CallbackContext find_callback_context(const ThreadDescription& thread);

// Returns whether the stack of `event` contains a function of CPython's garbage collector.
bool has_collector_frame(const Event& event);

}  // namespace whofreed::diagnose
