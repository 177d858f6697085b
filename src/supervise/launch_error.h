// The error for a command that cannot be started.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace whofreed::supervise {

// The exit statuses of a shell.
inline constexpr int kCannotExecuteStatus = 126;
inline constexpr int kNotFoundStatus = 127;

struct LaunchError : std::runtime_error {
  LaunchError(int status, const std::string& message) : std::runtime_error(message), exit_status(status) {}
  int exit_status;
};

// Explains why executing `program` fails with the errno value `error`.
[[noreturn]] void throw_launch_error(const std::filesystem::path& program, int error);

}  // namespace whofreed::supervise
