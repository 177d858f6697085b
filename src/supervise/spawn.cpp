#include "supervise/spawn.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "os/descriptor.h"
#include "supervise/launch_error.h"
#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

std::vector<char*> to_c_string_array(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::vector<int> list_own_descriptors() {
  std::vector<int> descriptors = target::list_numeric_entries("/proc/self/fd");
  descriptors.push_back(STDIN_FILENO);  // the listing omits 0
  return descriptors;
}

pid_t fork_dependent_child() {
  const pid_t parent_pid = getpid();
  const pid_t child_pid = fork();
  if (child_pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child_pid != 0) return child_pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have terminated before the prctl. A parent in another PID namespace is reported as 0.
  if (getppid() != parent_pid && getppid() != 0) _exit(kCannotExecuteStatus);
  return 0;
}

pid_t spawn_process(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                    const std::vector<std::string>& environment, const InheritedSignals& signals) {
  const std::vector<char*> argv = to_c_string_array(arguments);
  const std::vector<char*> envp = to_c_string_array(environment);
  Pipe error_pipe = make_pipe();
  const pid_t child_pid = fork_dependent_child();
  int error = 0;
  if (child_pid == 0) {
    sigaction(SIGCHLD, &signals.sigchld_action, nullptr);
    pthread_sigmask(SIG_SETMASK, &signals.mask, nullptr);
    // Unlike execve, execvpe runs a script that has no #! line with the shell.
    execvpe(program.c_str(), argv.data(), envp.data());
    error = errno;
    _exit(write(error_pipe.write_end.get(), &error, sizeof error) < 0 ? kCannotExecuteStatus
                                                                      : kNotFoundStatus);
  }
  error_pipe.write_end = Descriptor();
  if (read(error_pipe.read_end.get(), &error, sizeof error) <= 0) return child_pid;
  waitpid(child_pid, nullptr, 0);
  throw_launch_error(program, error);
}

}  // namespace whofreed::supervise
