#include "supervise/path_search.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <format>
#include <sstream>

#include "supervise/launch_error.h"

namespace whofreed::supervise {
namespace {

namespace fs = std::filesystem;

// Returns 0 if `path` is executable, otherwise an errno value.
int check_executable(const fs::path& path) {
  std::error_code ignored_error;
  if (fs::is_directory(path, ignored_error)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

fs::path find_program(const std::string& name) {
  if (name.contains('/')) {
    if (const int error = check_executable(name)) throw_launch_error(name, error);
    return name;
  }
  const char* path_variable =
      std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): the supervisor has one thread
  std::istringstream search_path(path_variable == nullptr ? "/bin:/usr/bin"
                                                          : std::string(path_variable) + ":");
  fs::path non_executable_path;
  for (std::string directory; std::getline(search_path, directory, ':');) {
    const fs::path candidate = fs::path(directory.empty() ? "." : directory) / name;
    if (check_executable(candidate) == 0) return candidate;
    if (std::error_code ignored_error;
        non_executable_path.empty() && fs::is_regular_file(candidate, ignored_error))
      non_executable_path = candidate;
  }
  if (!non_executable_path.empty()) throw_launch_error(non_executable_path, EACCES);
  throw LaunchError(kNotFoundStatus, std::format("cannot run {}: command not found", name));
}

}  // namespace whofreed::supervise
