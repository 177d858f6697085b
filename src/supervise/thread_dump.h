// Collects the stack of every thread of every process before the command is killed. It requires no ptrace:
// the agent sends each thread's registers in response to a signal.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "diagnose/causes/cause.h"
#include "diagnose/waits/thread_activity.h"
#include "finding/finding.h"
#include "supervise/listener.h"
#include "target/symbolizer.h"
#include "target/thread_sample.h"

namespace whofreed::supervise {

struct ThreadDump {
  std::vector<diagnose::ThreadDescription> threads;  // child processes first; parents mostly wait for them
  std::vector<Finding> deadlocks;
  diagnose::Cause cause;  // from the first process that has one
  size_t unresponsive_thread_count = 0;
  std::vector<AgentRequest> pending_requests;  // each keeps its thread blocked until destroyed
};

ThreadDump collect_thread_dump(const std::vector<pid_t>& pids, const std::set<pid_t>& instrumented_pids,
                               Listener& listener, target::Symbolizer& symbolizer);

// Makes the agent in `thread_id` send a kThreadDump request.
void send_dump_signal(pid_t pid, pid_t thread_id);

// Copies the registers of `message` to its sender among `threads`, and returns that thread or null.
target::ThreadSample* set_sender_registers(const protocol::Message& message,
                                           std::span<target::ThreadSample> threads);

// Signals `thread_id`, which then blocks for a reply as it does at a fault. Returns nullopt on timeout.
std::optional<AgentRequest> request_thread_dump(pid_t pid, pid_t thread_id, Listener& listener);

}  // namespace whofreed::supervise
