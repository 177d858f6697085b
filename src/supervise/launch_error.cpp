#include "supervise/launch_error.h"

#include <cerrno>
#include <format>
#include <system_error>

#include "supervise/program_check.h"

namespace whofreed::supervise {

namespace fs = std::filesystem;

void throw_launch_error(const fs::path& program, int error) {
  std::string cause = std::generic_category().message(error);
  std::error_code ignored_error;
  if (error == EACCES && fs::exists(program, ignored_error))
    cause = "permission denied; it is not executable";
  if (error == ENOENT && fs::exists(program, ignored_error)) {
    const std::string interpreter = check_program(program).interpreter;
    cause = interpreter.ends_with('\r')
                ? "its #! line ends in a carriage return; save it with Unix line endings"
                : std::format("its interpreter {} was not found", interpreter);
  }
  throw LaunchError(error == ENOENT ? kNotFoundStatus : kCannotExecuteStatus,
                    std::format("cannot run {}: {}", program.string(), cause));
}

}  // namespace whofreed::supervise
