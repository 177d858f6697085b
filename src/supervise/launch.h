// Starts the command, with the agent preloaded if its program allows that.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "config/settings.h"
#include "supervise/agent_library.h"
#include "supervise/spawn.h"

namespace whofreed::supervise {

struct LaunchResult {
  pid_t pid = 0;
  bool is_instrumented = false;
  std::string coverage_gap;  // may be set even if `is_instrumented`
};

// If the command cannot be instrumented, passes the reason to `print_notice` before it starts. Throws
// LaunchError.
LaunchResult launch_command(const config::Settings& settings, const protocol::Settings& agent_settings,
                            const AgentLibrary& agent_library, const InheritedSignals& signals,
                            const std::function<void(const std::string&)>& print_notice);

}  // namespace whofreed::supervise
