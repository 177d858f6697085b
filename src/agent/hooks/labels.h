// Labels identify the unit of work, such as a test, during which an event occurred.
#pragma once

namespace whofreed::agent::hooks {

// The environment variable that sets a process's initial label.
inline constexpr const char* kLabelVariable = "WHOFREED_LABEL";

void set_label(const char* text);

}  // namespace whofreed::agent::hooks
