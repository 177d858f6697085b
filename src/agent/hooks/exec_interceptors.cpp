#include "agent/hooks/exec_interceptors.h"

#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstring>

#include "agent/base/next_definition.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/base/scoped_descriptor.h"
#include "agent/base/seccomp_filters.h"
#include "agent/hooks/kernel_arguments.h"
#include "agent/hooks/libc_binding.h"
#include "agent/hooks/seccomp_interceptors.h"
#include "agent/hooks/signal_actions.h"
#include "agent/thread/signal_mask.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/supervisor_connection.h"
#include "agent/thread/supervisor_mailbox.h"
#include "arch/safe_load.h"
#include "protocol/environment.h"

namespace whofreed::agent::hooks {

using arch::to_argument;
using protocol::find_variable;

namespace {

enum class PathSearch : uint8_t { kDisabled, kEnabled };

struct Launch {
  const char* path;
  StringArray arguments;
  StringArray environment;
  PathSearch search = PathSearch::kDisabled;
  int directory_descriptor = AT_FDCWD;  // the program itself if `path` is empty
};

// What must hold during the system call itself.
struct ScopedExecState {
  ScopedIgnoredFaults ignored_faults;
  seccomp::ScopedVforkFilterRemoval filter_removal;
};

long open_program(const char* path) {
  return arch::check_file_access(path, X_OK) == 0 ? arch::open_file(path, O_PATH | O_CLOEXEC) : -1;
}

[[gnu::noinline]] long find_program(const char* name, PathSearch search) {
  if (name == nullptr) return -1;
  if (search == PathSearch::kDisabled || std::strchr(name, '/') != nullptr) return open_program(name);
  const char* search_path = find_variable(environ, "PATH");
  std::array<char, PATH_MAX> path{};
  for (std::string_view remaining_path = search_path != nullptr ? search_path : "/bin:/usr/bin";
       !remaining_path.empty();) {
    const std::string_view directory(remaining_path.data(),
                                     std::min(remaining_path.find(':'), remaining_path.size()));
    remaining_path.remove_prefix(std::min(directory.size() + 1, remaining_path.size()));
    if (directory.size() + std::strlen(name) + 3 > path.size()) continue;
    *append_text(append_text(append_text(path.data(), directory.empty() ? "." : directory), "/"), name) =
        '\0';
    if (const long descriptor = open_program(path.data()); descriptor >= 0) return descriptor;
  }
  return -1;
}

// Returns whether to preload the agent into the new program.
bool report_launch(const Launch& launch) {
  // An unreadable path fails with EFAULT.
  const bool has_path = launch.path != nullptr && arch::safe_load<char>(to_argument(launch.path)) != '\0';
  if (!has_path && launch.directory_descriptor == AT_FDCWD) return true;
  if (!can_supervise_new_program(has_path ? launch.path : "a program given by a descriptor")) return false;
  if (!process.is_supervised) return true;
  if (!has_path) return supervisor_client::send_launch_request(launch.directory_descriptor);
  const ScopedDescriptor program(launch.directory_descriptor == AT_FDCWD
                                     ? find_program(launch.path, launch.search)
                                     : arch::invoke_system_call(SYS_openat, launch.directory_descriptor,
                                                                launch.path, O_PATH | O_CLOEXEC));
  return program.get() < 0 || supervisor_client::send_launch_request(program.get());
}

// Returns the result of `start_program` for the updated `launch`.
template <class StartProgram>
int launch_with_agent(Launch launch, const char* function_name, StartProgram start_program) {
  CallArguments pointers{to_argument(launch.path), to_argument(launch.arguments),
                         to_argument(launch.environment)};
  check_arguments("paa", pointers, function_name);
  launch.path = reinterpret_cast<const char*>(pointers[0]);
  launch.arguments = reinterpret_cast<StringArray>(pointers[1]);
  return launch_with_environment(reinterpret_cast<StringArray>(pointers[2]), report_launch(launch),
                                 [&](StringArray environment) {
                                   launch.environment = environment;
                                   const ScopedRealMask real_mask;
                                   return start_program(launch);
                                 });
}

int execute_program(const char* name, PathSearch search, StringArray arguments, StringArray environment) {
  return launch_with_agent({name, arguments, environment, search}, "execve", [](const Launch& launch) {
    const ScopedExecState exec_state;
    return launch.search == PathSearch::kEnabled
               ? real::execvpe(launch.path, launch.arguments, launch.environment)
               : real::execve(launch.path, launch.arguments, launch.environment);
  });
}

// posix_spawn stores a pid in `child`, and pidfd_spawn a descriptor.
using SpawnFunction = NextFunction<decltype(::posix_spawn)>;
constinit SpawnFunction next_posix_spawn{"posix_spawn"};
constinit SpawnFunction next_posix_spawnp{"posix_spawnp"};
constinit SpawnFunction next_pidfd_spawn{"pidfd_spawn"};
constinit SpawnFunction next_pidfd_spawnp{"pidfd_spawnp"};

template <SpawnFunction& NextSpawn, PathSearch Search>
int spawn_program(int* child, const char* name, const posix_spawn_file_actions_t* actions,
                  const posix_spawnattr_t* attributes, StringArray arguments, StringArray environment) {
  return launch_with_agent(
      {name, arguments, environment, Search}, NextSpawn.get_name(), [&](const Launch& launch) {
        return NextSpawn(child, launch.path, actions, attributes, launch.arguments, launch.environment);
      });
}

constexpr auto kPidfdSpawn = spawn_program<next_pidfd_spawn, PathSearch::kDisabled>;
constexpr auto kPidfdSpawnWithSearch = spawn_program<next_pidfd_spawnp, PathSearch::kEnabled>;
WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(kPidfdSpawn, next_pidfd_spawn);
WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(kPidfdSpawnWithSearch, next_pidfd_spawnp);

// It is never called: execute_program_at makes the system call, which is older than libc's wrapper.
constinit NextFunction<decltype(execute_program_at)> next_execveat{"execveat"};
WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(execute_program_at, next_execveat);

int execute_list(const char* name, PathSearch search, const char* first_argument, va_list remaining_arguments,
                 bool has_environment) {
  va_list arguments_copy;
  va_copy(arguments_copy, remaining_arguments);
  size_t argument_count = 0;
  for (const char* argument = first_argument; argument != nullptr;
       argument = va_arg(arguments_copy, const char*))
    ++argument_count;
  va_end(arguments_copy);
  auto** arguments = static_cast<char**>(alloca((argument_count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first_argument);
  for (size_t i = 1; i <= argument_count; ++i) arguments[i] = va_arg(remaining_arguments, char*);
  return execute_program(name, search, arguments,
                         has_environment ? va_arg(remaining_arguments, StringArray) : environ);
}

}  // namespace

bool can_supervise_new_program(const char* program_name) {
  const bool is_filtered = !can_agent_inherit_filters();
  if (!is_filtered && (!supervisor_mailbox::is_open() || SupervisorConnection::is_reachable_after_exec()))
    return true;
  using enum protocol::CoverageGap;
  supervisor_client::report_coverage_gap(is_filtered ? kFilteredProgram : kUnreachableProgram, program_name);
  return false;
}

int execute_program_at(int directory_descriptor, const char* path, StringArray arguments,
                       StringArray environment, int flags) {
  return launch_with_agent(
      {path, arguments, environment, PathSearch::kDisabled, directory_descriptor}, "execveat",
      [&](const Launch& launch) {
        const ScopedExecState exec_state;
        errno = -static_cast<int>(arch::enter_kernel(
            SYS_execveat, {directory_descriptor, to_argument(launch.path), to_argument(launch.arguments),
                           to_argument(launch.environment), flags}));
        return -1;
      });
}

int execute_program_directly(const char* path, StringArray arguments, StringArray environment) {
  return launch_with_agent({path, arguments, environment}, "execve", [](const Launch& launch) {
    const ScopedExecState exec_state;
    errno = -static_cast<int>(arch::enter_kernel(
        SYS_execve,
        {to_argument(launch.path), to_argument(launch.arguments), to_argument(launch.environment)}));
    return -1;
  });
}

WHOFREED_HOOK int execve(const char* path, StringArray arguments, StringArray environment) noexcept {
  return execute_program(path, PathSearch::kDisabled, arguments, environment);
}

WHOFREED_HOOK int execv(const char* path, StringArray arguments) noexcept {
  return execute_program(path, PathSearch::kDisabled, arguments, environ);
}

WHOFREED_HOOK int execvpe(const char* name, StringArray arguments, StringArray environment) noexcept {
  return execute_program(name, PathSearch::kEnabled, arguments, environment);
}

WHOFREED_HOOK int execvp(const char* name, StringArray arguments) noexcept {
  return execute_program(name, PathSearch::kEnabled, arguments, environ);
}

#define WHOFREED_LIST_FORM(function, search, has_environment)                     \
  WHOFREED_HOOK int function(const char* name, const char* first, ...) noexcept { \
    va_list rest;                                                                 \
    va_start(rest, first);                                                        \
    const int result = execute_list(name, search, first, rest, has_environment);  \
    va_end(rest);                                                                 \
    return result;                                                                \
  }
WHOFREED_LIST_FORM(execl, PathSearch::kDisabled, false)
WHOFREED_LIST_FORM(execle, PathSearch::kDisabled, true)
WHOFREED_LIST_FORM(execlp, PathSearch::kEnabled, false)

WHOFREED_HOOK int fexecve(int program_descriptor, StringArray arguments, StringArray environment) noexcept {
  return launch_with_agent({"", arguments, environment, PathSearch::kDisabled, program_descriptor}, __func__,
                           [&](const Launch& launch) {
                             const ScopedExecState exec_state;
                             return real::fexecve(program_descriptor, launch.arguments, launch.environment);
                           });
}

WHOFREED_HOOK int posix_spawn(pid_t* child_pid, const char* path, const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, StringArray arguments,
                              StringArray environment) {
  return spawn_program<next_posix_spawn, PathSearch::kDisabled>(child_pid, path, actions, attributes,
                                                                arguments, environment);
}

WHOFREED_HOOK int posix_spawnp(pid_t* child_pid, const char* name, const posix_spawn_file_actions_t* actions,
                               const posix_spawnattr_t* attributes, StringArray arguments,
                               StringArray environment) {
  return spawn_program<next_posix_spawnp, PathSearch::kEnabled>(child_pid, name, actions, attributes,
                                                                arguments, environment);
}

}  // namespace whofreed::agent::hooks
