// What identifies a process in a report. It stays valid after the process has terminated.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace whofreed::target {

struct ProcessIdentity {
  pid_t id = 0;
  std::string program;
  std::filesystem::path working_directory;  // the base of relative paths
  bool is_live = false;

  static ProcessIdentity from_pid(pid_t pid);
};

// Reads the `comm` file of a process or thread in `task_directory`, such as /proc/PID.
std::string read_command_name(const std::filesystem::path& task_directory);

}  // namespace whofreed::target
