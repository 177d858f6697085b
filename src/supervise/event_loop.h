// Waits for agent messages, signals, child state changes and timers until the command terminates.
#pragma once

#include <chrono>
#include <optional>

#include "supervise/message_dispatcher.h"
#include "supervise/signal_relay.h"

namespace whofreed::supervise {

class EventLoop {
 public:
  EventLoop(const AnalyzerContext& context, MessageDispatcher& dispatcher, Listener& listener,
            SignalRelay& signal_relay, const ProcessTree& process_tree)
      : context_(context),
        dispatcher_(dispatcher),
        listener_(listener),
        signal_relay_(signal_relay),
        process_tree_(process_tree) {}

  // Returns the command's wait status.
  int run_until_exit();

 private:
  using Clock = std::chrono::steady_clock;

  // Returns Clock::time_point::max() if no timeout is pending.
  [[nodiscard]] Clock::time_point compute_timeout_deadline() const;
  // Returns the number of messages that were handled.
  size_t process_events(Clock::time_point wait_deadline);
  void reap_children();
  void drain_messages();

  AnalyzerContext context_;
  MessageDispatcher& dispatcher_;
  Listener& listener_;
  SignalRelay& signal_relay_;
  const ProcessTree& process_tree_;
  Clock::time_point timeout_start_time_ = Clock::now();  // advanced by the time that the job is stopped
  std::optional<int> wait_status_;
};

}  // namespace whofreed::supervise
