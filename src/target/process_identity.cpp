#include "target/process_identity.h"

#include <format>
#include <fstream>

namespace whofreed::target {

namespace fs = std::filesystem;

ProcessIdentity ProcessIdentity::from_pid(pid_t pid) {
  const fs::path proc_directory = std::format("/proc/{}", pid);
  std::error_code error;
  const fs::path working_directory = fs::read_symlink(proc_directory / "cwd", error);
  return {pid, read_command_name(proc_directory), error ? fs::current_path(error) : working_directory, true};
}

std::string read_command_name(const fs::path& task_directory) {
  std::string name;
  std::getline(std::ifstream(task_directory / "comm"), name);
  return name;
}

}  // namespace whofreed::target
