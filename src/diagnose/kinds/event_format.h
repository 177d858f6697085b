// Formats where and how a block was used or freed.
#pragma once

#include <string>
#include <string_view>

#include "diagnose/error_description.h"

namespace whofreed::diagnose {

// Returns the location of `event`, with its thread if the use and the free are in different threads.
std::string format_location(const ErrorDescription& error, const Event& event);

// Returns whether the interpreter's finalization freed the block, as opposed to code that merely ran during
// or after it, such as another thread, an exit handler or a static destructor.
bool is_freed_by_finalization(const ErrorDescription& error);

// Returns the interpreter's context at the free, such as ` during a garbage collection`, or an empty string.
std::string format_free_context(const ErrorDescription& error);

// Returns the name of the C API function that code outside the interpreter called.
std::string find_c_api_function(const Event& call_event);

// Returns `read`, `wrote to` or `jumped into`.
std::string_view get_access_verb(const arch::MemoryAccess& access);

}  // namespace whofreed::diagnose
