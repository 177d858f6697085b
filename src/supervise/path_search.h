// Resolves a program name as a shell does.
#pragma once

#include <filesystem>
#include <string>

namespace whofreed::supervise {

// Searches PATH unless `name` contains a slash. Throws LaunchError.
std::filesystem::path find_program(const std::string& name);

}  // namespace whofreed::supervise
