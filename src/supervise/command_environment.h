// Builds the environment that preloads and configures the agent.
#pragma once

#include <string>
#include <vector>

#include "protocol/settings.h"

namespace whofreed::supervise {

// Returns the supervisor's environment as NAME=VALUE strings.
std::vector<std::string> copy_environment();

// Returns the supervisor's environment plus the agent and its settings. If `agent_path` is empty, only the
// settings are added.
std::vector<std::string> make_command_environment(const std::string& agent_path,
                                                  const protocol::Settings& settings,
                                                  const std::string& encoded_contracts);

}  // namespace whofreed::supervise
