#include "hunt/workers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "finding/json.h"
#include "supervise/launch_error.h"
#include "supervise/session.h"
#include "supervise/spawn.h"

namespace whofreed::hunt {
namespace {

// Writes a JSON report to `result_fd` and exits with 0, or writes an error message and exits with the status
// that the hunt should return.
[[noreturn]] void run_worker(const config::Settings& settings, int result_fd) {
  // Detach from the terminal, so that Ctrl-C is not recorded as the command's own termination.
  setsid();
  const Descriptor null_device(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (null_device.get() < 0) _exit(kInternalErrorExitCode);
  for (const int standard_fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    dup2(null_device.get(), standard_fd);
  std::string output;
  int exit_status = 0;
  try {
    output =
        to_json(supervise::run_session(settings, {[](const Finding&, bool) {}, [](const std::string&) {}}));
  } catch (const std::exception& error) {
    const auto* launch_error = dynamic_cast<const supervise::LaunchError*>(&error);
    output = error.what();
    exit_status = launch_error != nullptr ? launch_error->exit_status : kInternalErrorExitCode;
  }
  _exit(dprintf(result_fd, "%s", output.c_str()) < 0 ? kInternalErrorExitCode : exit_status);
}

}  // namespace

WorkerPool::WorkerPool() {
  sigset_t termination_signals;
  sigemptyset(&termination_signals);
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
    sigaddset(&termination_signals, signal_number);
  pthread_sigmask(SIG_BLOCK, &termination_signals, &original_signal_mask_);
  signal_fd_ = Descriptor(signalfd(-1, &termination_signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

bool WorkerPool::has_exact_run() const {
  return std::ranges::any_of(running_workers_,
                             [](const Worker& worker) { return worker.config.stress.exact; });
}

void WorkerPool::start_worker(const RunConfig& run_config, const config::Settings& settings) {
  Pipe result_pipe = make_pipe();
  const pid_t pid = supervise::fork_dependent_child();
  if (pid == 0) {
    pthread_sigmask(SIG_SETMASK, &original_signal_mask_, nullptr);
    run_worker(settings, result_pipe.write_end.get());
  }
  running_workers_.push_back({run_config, Clock::now(), pid, std::move(result_pipe.read_end), {}});
}

RunResult WorkerPool::reap_worker(Worker& worker) {
  int wait_status = 0;
  waitpid(worker.pid, &wait_status, 0);
  const double elapsed_seconds = std::chrono::duration<double>(Clock::now() - worker.start_time).count();
  // The worker may have been killed by the command or by the OOM killer.
  if (WIFSIGNALED(wait_status))
    return {worker.config, {.outcome = {.signal = WTERMSIG(wait_status)}}, elapsed_seconds};
  if (wait_status != 0) throw supervise::LaunchError(WEXITSTATUS(wait_status), worker.output);
  return {worker.config, report_from_json(worker.output), elapsed_seconds};
}

std::optional<RunResult> WorkerPool::wait_for_result(Clock::time_point deadline) {
  while (interrupt_signal_ == 0 && Clock::now() < deadline) {
    std::vector<pollfd> poll_fds{{.fd = signal_fd_.get(), .events = POLLIN}};
    for (const Worker& worker : running_workers_)
      poll_fds.push_back({.fd = worker.result_reader.get(), .events = POLLIN});
    poll(poll_fds.data(), poll_fds.size(),
         static_cast<int>(std::max<int64_t>(
             0, std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count())));
    if (signalfd_siginfo signal_info{};
        read(signal_fd_.get(), &signal_info, sizeof signal_info) == sizeof signal_info)
      interrupt_signal_ = static_cast<int>(signal_info.ssi_signo);
    auto poll_entry = poll_fds.begin();
    for (auto worker = running_workers_.begin(); worker != running_workers_.end(); ++worker) {
      if ((++poll_entry)->revents == 0) continue;
      std::array<char, 1 << 16> chunk{};
      if (const ssize_t bytes_read = read(worker->result_reader.get(), chunk.data(), chunk.size());
          bytes_read > 0) {
        worker->output.append(chunk.data(), bytes_read);
        continue;
      }
      RunResult result = reap_worker(*worker);
      running_workers_.erase(worker);
      // Processes that this run left behind must not interfere with the next run.
      if (running_workers_.empty()) stop_all();
      return result;
    }
  }
  return std::nullopt;
}

void WorkerPool::stop_all() {
  process_tree_.kill_descendants();
  running_workers_.clear();
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

}  // namespace whofreed::hunt
