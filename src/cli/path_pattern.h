// Expands the placeholders in the paths of --json and --log.
#pragma once

#include <string>

namespace whofreed::cli {

// Replaces %p with the pid, %r with the rank in a distributed job, %h with the hostname and %% with %.
std::string expand_path_pattern(const std::string& pattern);

}  // namespace whofreed::cli
