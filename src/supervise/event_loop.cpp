#include "supervise/event_loop.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

namespace whofreed::supervise {
namespace {

using namespace std::chrono_literals;

constexpr auto kMonitoringInterval = 250ms;
// Helper processes such as multiprocessing's resource tracker exit shortly after their parent.
constexpr auto kExitGracePeriod = 200ms;

}  // namespace

int EventLoop::run_until_exit() {
  for (Clock::time_point next_poll_time = Clock::now() + kMonitoringInterval; !wait_status_;) {
    if (Clock::now() >= compute_timeout_deadline()) context_.halt_controller.handle_timeout();
    process_events(std::min(compute_timeout_deadline(), next_poll_time));
    if (wait_status_ || Clock::now() < next_poll_time) continue;
    context_.publisher.retry_skipped_report();
    dispatcher_.poll_analyzers();
    next_poll_time = Clock::now() + kMonitoringInterval;
  }
  drain_messages();
  return wait_status_.value();
}

EventLoop::Clock::time_point EventLoop::compute_timeout_deadline() const {
  const std::optional<double>& timeout_seconds = context_.state.settings.timeout_seconds;
  if (!timeout_seconds || context_.state.is_command_killed()) return Clock::time_point::max();
  return timeout_start_time_ + std::chrono::duration_cast<Clock::duration>(*timeout_seconds * 1s);
}

size_t EventLoop::process_events(Clock::time_point wait_deadline) {
  std::vector<AgentRequest> requests =
      listener_.wait_for_requests(signal_relay_.get_descriptor(),
                                  std::chrono::ceil<std::chrono::milliseconds>(wait_deadline - Clock::now()));
  const size_t request_count = requests.size();
  for (; !requests.empty(); requests = std::exchange(context_.state.deferred_requests, {})) {
    for (AgentRequest& request : requests) dispatcher_.dispatch_request(request);
  }
  signal_relay_.forward_signals(wait_status_ ? 0 : context_.state.command_pid, process_tree_);
  reap_children();
  return request_count;
}

void EventLoop::reap_children() {
  int wait_status = 0;
  for (pid_t child_pid = 0; (child_pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFEXITED(wait_status) || (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) != SIGKILL))
      dispatcher_.notify_process_exit(child_pid);
    if (child_pid != context_.state.command_pid) continue;
    if (WIFSTOPPED(wait_status)) {
      timeout_start_time_ += signal_relay_.propagate_stop(child_pid, WSTOPSIG(wait_status));
    } else {
      wait_status_ = wait_status;
    }
  }
}

void EventLoop::drain_messages() {
  for (const auto deadline = Clock::now() + kExitGracePeriod;
       Clock::now() < deadline && !process_tree_.list_descendants().empty();) {
    process_events(Clock::now() + 10ms);
  }
  // The last processes may have sent messages just before they exited.
  for (const auto deadline = Clock::now() + kExitGracePeriod;
       process_events(Clock::now()) != 0 && Clock::now() < deadline;) {
  }
}

}  // namespace whofreed::supervise
