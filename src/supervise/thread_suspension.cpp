#include "supervise/thread_suspension.h"

#include <algorithm>
#include <format>

#include "supervise/thread_dump.h"
#include "target/live_threads.h"

namespace whofreed::supervise {

ThreadSuspension::ThreadSuspension(const AgentRequest& request, Listener& listener,
                                   std::vector<AgentRequest>& deferred_requests) {
  // A thread may start another before it stops, so repeat until there is no new one.
  constexpr size_t kMaxRoundCount = 16;
  for (size_t round = 0; round < kMaxRoundCount; ++round) {
    std::vector<target::ThreadSample> new_threads = target::sample_threads(request.pid);
    if (const target::ThreadSample* sender =
            round == 0 ? set_sender_registers(request.message, new_threads) : nullptr)
      threads_.push_back(*sender);
    std::erase_if(new_threads, [&](const target::ThreadSample& thread) {
      return std::ranges::contains(threads_, thread.id, &target::ThreadSample::id);
    });
    if (new_threads.empty()) return;
    if (stops_.emplace_back(new_threads).get_error() != 0)
      stop_with_signals(request.pid, new_threads, listener, deferred_requests);
    threads_.append_range(new_threads);
  }
}

void ThreadSuspension::stop_with_signals(pid_t pid, std::vector<target::ThreadSample>& threads,
                                         Listener& listener, std::vector<AgentRequest>& deferred_requests) {
  using namespace std::chrono_literals;
  for (const target::ThreadSample& thread : threads) {
    if (!thread.has_all_registers) send_dump_signal(pid, thread.id);
  }
  // The signal wakes its thread, so one that still sleeps has it blocked or has already sent its registers.
  const auto may_respond = [pid](const target::ThreadSample& thread) {
    return !thread.has_all_registers &&
           std::string_view("RD").contains(
               target::read_task_status(std::format("/proc/{}/task/{}", pid, thread.id)).state);
  };
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  for (bool is_waiting = true; is_waiting && std::chrono::steady_clock::now() < deadline;) {
    is_waiting = std::ranges::any_of(threads, may_respond);
    for (AgentRequest& response : listener.wait_for_requests(-1, 2ms)) {
      if (response.pid == pid && response.message.type == protocol::MessageType::kThreadDump &&
          set_sender_registers(response.message, threads) != nullptr) {
        is_waiting = true;
        blocked_connections_.push_back(std::move(response.connection));
      } else {
        deferred_requests.push_back(std::move(response));
      }
    }
  }
}

}  // namespace whofreed::supervise
