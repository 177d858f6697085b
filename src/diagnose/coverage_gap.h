// Formats the message for a part of a process that the agent could not instrument.
#pragma once

#include <string>
#include <string_view>

#include "protocol/messages.h"

namespace whofreed::diagnose {

std::string describe_coverage_gap(protocol::CoverageGap gap, std::string_view name);

}  // namespace whofreed::diagnose
