// Parses the command line according to the tables in config/options.h.
#pragma once

#include <expected>
#include <span>

#include "config/settings_loader.h"

namespace whofreed::cli {

// After printing the help, the version or a usage error, returns the exit status as the error value.
std::expected<config::CommandLine, int> parse_command_line(std::span<char*> arguments);

}  // namespace whofreed::cli
