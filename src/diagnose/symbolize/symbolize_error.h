// Reads and symbolizes everything that the diagnosis of an error needs.
#pragma once

#include "diagnose/error_description.h"
#include "target/process.h"

namespace whofreed::diagnose {

// Returns `error_info` with the recorded allocation and free events of its block. For an error that no thread
// is stopped at, the caller adds `use_event`, for example with target::make_recorded_event().
ErrorDescription symbolize_block_history(target::Process& process, const ErrorInfo& error_info);

// Also adds the stack of the thread that sent `message` and is still blocked, unwound from `registers`.
ErrorDescription symbolize_error(target::Process& process, const ErrorInfo& error_info,
                                 const protocol::Message& message, const arch::Registers& registers);

}  // namespace whofreed::diagnose
