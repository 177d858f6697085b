// Finds and reads the configuration file: whofreed.toml, or [tool.whofreed] in pyproject.toml.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/options.h"
#include "finding/suppression.h"

namespace whofreed::config {

struct SettingsFile {
  OptionValues option_values;  // for all subcommands; paths are resolved against the file's directory
  std::vector<Suppression> suppressions;
  std::optional<std::string> discovery_directory;  // nullopt if the user named the file
};

// If `path` is nullopt, uses the nearest settings file in the working directory or its ancestors, if any.
// Throws std::runtime_error with the file, the line and the cause.
SettingsFile load_settings_file(const std::optional<std::string>& path);

}  // namespace whofreed::config
