#include "supervise/halt_actions.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <format>
#include <fstream>

#include "supervise/command_environment.h"
#include "supervise/launch_error.h"
#include "supervise/path_search.h"
#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

// Blocks until the agent sends another message or its process terminates, which closes the connection.
void wait_for_agent(const AgentRequest& request) {
  pollfd poll_entry{.fd = request.connection.get(), .events = POLLIN};
  poll(&poll_entry, 1, -1);
}

}  // namespace

std::string dump_core(const AgentRequest& request) {
  std::string core_pattern;
  std::getline(std::ifstream("/proc/sys/kernel/core_pattern"), core_pattern);
  std::error_code ignored_error;
  const auto working_directory =
      std::filesystem::read_symlink(std::format("/proc/{}/cwd", request.pid), ignored_error);
  rlimit core_limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  prlimit(request.pid, RLIMIT_CORE, nullptr, &core_limit);
  request.send_reply({.action = protocol::Action::kDumpCore});
  wait_for_agent(request);
  if (core_pattern.starts_with('|')) {
    return std::format("The core dump of process {} was piped to {}.", request.pid,
                       core_pattern.substr(1, core_pattern.find(' ') - 1));
  }
  if (core_limit.rlim_max == 0)
    return "No core dump was written, because the hard limit on its size (ulimit -Hc) is zero.";
  return std::format("The core dump of process {} was written to {}.", request.pid,
                     (working_directory / core_pattern).string());
}

void require_debugger() {
  try {
    find_program("gdb");
  } catch (const LaunchError&) {
    throw std::runtime_error("--gdb requires gdb, which is not on PATH");
  }
}

void attach_debugger(const AgentRequest& request, const InheritedSignals& signals) {
  // On this reply the agent permits the supervisor's children to attach, which Yama would otherwise forbid.
  request.send_reply({.action = protocol::Action::kWaitForDebugger});
  wait_for_agent(request);
  // gdb numbers threads in the order in which the kernel lists them.
  const std::vector<pid_t> thread_ids = target::list_thread_ids(request.pid);
  const pid_t thread_id = target::translate_thread_id(request.pid, request.message.thread_id);
  const std::string select_thread_command =
      std::format("thread {}", std::ranges::find(thread_ids, thread_id) - thread_ids.begin() + 1);
  const pid_t debugger_pid = spawn_process(
      find_program("gdb"),
      {"gdb", "-q", "-p", std::to_string(request.pid), "-ex", select_thread_command, "-ex", "backtrace 12"},
      copy_environment(), signals);
  waitpid(debugger_pid, nullptr, 0);
}

}  // namespace whofreed::supervise
