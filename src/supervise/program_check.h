// Checks an executable for properties that prevent the agent from instrumenting it.
#pragma once

#include <filesystem>
#include <string>

namespace whofreed::supervise {

struct ProgramCheckResult {
  std::string coverage_gap;   // empty if the program can be instrumented
  bool skip_preload = false;  // preloading the agent would cause an error or a warning
  std::string interpreter;    // path from PT_INTERP or the #! line
};

// If `path` is a script, checks its interpreter.
ProgramCheckResult check_program(const std::filesystem::path& path);

// Checks the libraries in the user's LD_PRELOAD.
ProgramCheckResult check_preloads();

}  // namespace whofreed::supervise
