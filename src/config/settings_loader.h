// Merges the command line, the configuration file and the defaults, in that order of precedence.
#pragma once

#include <string>
#include <vector>

#include "config/options.h"
#include "config/settings.h"

namespace whofreed::config {

struct CommandLine {
  Subcommand subcommand = Subcommand::kRun;
  OptionValues option_values;
  std::vector<std::string> operands;
};

// Throws std::runtime_error if the configuration file, a contract or the combination of options is invalid.
Settings load_settings(const CommandLine& command_line);

}  // namespace whofreed::config
