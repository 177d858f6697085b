// Starts a child process.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

namespace whofreed::supervise {

// The supervisor's original signal state, which is restored in the child before exec.
struct InheritedSignals {
  sigset_t mask{};
  struct sigaction sigchld_action{};
};

// Lists this process's descriptors. The result includes that of the listing itself, which is closed.
std::vector<int> list_own_descriptors();

// Forks a child that receives SIGKILL when this process terminates. Returns its pid, or 0 in the child.
pid_t fork_dependent_child();

// Executes `program` in such a child. Throws LaunchError.
pid_t spawn_process(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                    const std::vector<std::string>& environment, const InheritedSignals& signals);

}  // namespace whofreed::supervise
