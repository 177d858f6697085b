// Decides how the agent continues after an error.
#pragma once

#include <string_view>

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// Returns why execution cannot continue with the memory's true contents, or an empty string if it can.
std::string_view find_termination_reason(const ErrorInfo& error_info);

protocol::Reply make_reply(const ErrorInfo& error_info);

}  // namespace whofreed::diagnose
