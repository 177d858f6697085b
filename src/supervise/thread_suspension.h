// Keeps every thread of a process stopped, and provides their registers.
#pragma once

#include <list>
#include <vector>

#include "supervise/listener.h"
#include "target/thread_stop.h"

namespace whofreed::supervise {

// ptrace is preferred, because the program does not notice it. Where it is denied, each thread is sent the
// thread dump signal, which makes some system calls fail with EINTR.
class ThreadSuspension {
 public:
  // The sender of `request` is already blocked. Other requests that arrive go to `deferred_requests`.
  ThreadSuspension(const AgentRequest& request, Listener& listener,
                   std::vector<AgentRequest>& deferred_requests);

  // A thread that did not stop has no registers.
  [[nodiscard]] const std::vector<target::ThreadSample>& get_threads() const { return threads_; }

 private:
  void stop_with_signals(pid_t pid, std::vector<target::ThreadSample>& threads, Listener& listener,
                         std::vector<AgentRequest>& deferred_requests);

  std::vector<target::ThreadSample> threads_;
  std::list<target::ThreadStop> stops_;
  std::vector<Descriptor> blocked_connections_;
};

}  // namespace whofreed::supervise
