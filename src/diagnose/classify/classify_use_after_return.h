// Matches a crash against the stack frames that the agent logged.
#pragma once

#include <optional>

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// Returns an error if thread `thread_number` crashed on a value that it read from another thread's returned
// stack frame.
std::optional<UseAfterReturnError> classify_use_after_return(const target::HeapReader& heap,
                                                             const protocol::Signal& signal,
                                                             uint16_t thread_number);

}  // namespace whofreed::diagnose
