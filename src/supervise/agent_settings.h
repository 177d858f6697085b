// Builds the agent's settings from the user's settings and this machine's memory and mapping limits.
#pragma once

#include "config/settings.h"
#include "protocol/settings.h"

namespace whofreed::supervise {

protocol::Settings make_agent_settings(const config::Settings& user_settings);

}  // namespace whofreed::supervise
