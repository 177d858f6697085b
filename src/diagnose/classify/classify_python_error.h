// Classifies errors that involve CPython objects.
#pragma once

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// Classifies the failure of one of the agent's interpreter checks.
ErrorInfo classify_python_event(const target::HeapReader& heap, const protocol::PythonEvent& event);

// Sets `error_info.object`, and replaces `error_info.details` where the object allows a more specific
// classification. `interpreter_context` has the protocol::context flags at the time of the error.
void identify_python_object(const target::HeapReader& heap, uint8_t interpreter_context,
                            ErrorInfo& error_info);

}  // namespace whofreed::diagnose
