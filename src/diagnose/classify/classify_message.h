// Classifies a message from an agent as an ErrorInfo.
#pragma once

#include <optional>

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// Returns nullopt if `message` shows no error that the instrumentation detects. `signal` replaces the
// message's own, which may come from a crash handler.
std::optional<ErrorInfo> classify_message(const target::HeapReader& heap, const protocol::Message& message,
                                          const protocol::Signal& signal);

// Returns whether the sender of `message` is at the faulting instruction or call.
bool is_synchronous_message(const protocol::Message& message);

}  // namespace whofreed::diagnose
