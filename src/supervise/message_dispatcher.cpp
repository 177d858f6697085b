#include "supervise/message_dispatcher.h"

#include <algorithm>
#include <format>

#include "diagnose/coverage_gap.h"
#include "supervise/file_access.h"
#include "supervise/program_check.h"

namespace whofreed::supervise {

using protocol::MessageType;

void MessageDispatcher::dispatch_request(AgentRequest& request) {
  const protocol::Message& message = request.message;
  state_.coverage.add_allocations(message.allocation_counts);
  for (const auto& analyzer : analyzers_) analyzer->before_request(request);
  if (message.type == MessageType::kStarted) {
    state_.coverage.add_instrumented_process(request.pid);
    state_.registry.invalidate_process(request.pid);
    notify_process_start(request.pid, {message.address_map_base});
  } else if (message.type == MessageType::kExiting) {
    notify_process_exit(request.pid);
  } else if (message.type == MessageType::kCoverageGap) {
    if (message.coverage_gap == protocol::CoverageGap::kGpuDriver && state_.settings.gpu) return;
    state_.coverage.add_gap(diagnose::describe_coverage_gap(message.coverage_gap, message.get_name()));
  } else if (message.type == MessageType::kExec && request.descriptors.size() == 1) {
    handle_exec(request);
  } else if (message.type == MessageType::kFindAllocatorCall) {
    if (request.descriptors.size() == 2) allocator_call_server_.serve_request(request, state_.symbolizer);
  } else if (request.descriptors.size() != 2) {
    state_.coverage.add_gap(
        "A process could not open its own files in /proc, so a fault in it was not analyzed.");
  } else if (!state_.outcome.halted) {
    dispatch_to_analyzer(request);
  }
}

void MessageDispatcher::handle_exec(const AgentRequest& request) {
  const ProgramCheckResult check_result =
      check_program(std::format("/proc/self/fd/{}", request.descriptors[0].get()));
  state_.coverage.add_gap(check_result.coverage_gap);
  if (is_read_denied(request.pid, agent_path_)) {
    state_.coverage.add_gap(std::format(
        "A program was started as a user who has no permission to read {}, so it and its children are not "
        "instrumented. Install whofreed where that user can read it.",
        agent_path_));
  }
  if (check_result.skip_preload) request.send_reply({.action = protocol::Action::kSkipPreload});
}

void MessageDispatcher::dispatch_to_analyzer(AgentRequest& request) {
  const auto analyzer = std::ranges::find_if(
      analyzers_, [&](const auto& candidate) { return candidate->accepts_message(request.message.type); });
  // No analyzer accepts a kThreadDump that arrives after its deadline.
  if (analyzer == analyzers_.end()) return;
  const target::LiveMemory memory(request.descriptors[0].get());
  target::Process process(request.pid, memory, request.descriptors[1].get(),
                          {request.message.address_map_base}, state_.symbolizer);
  const protocol::Reply reply = (*analyzer)->handle_request(request, process);
  if (request.message.type == MessageType::kFatalSignal) notify_process_exit(request.pid);
  request.send_reply(reply);
}

void MessageDispatcher::notify_process_start(pid_t pid, protocol::AddressMap address_map) {
  for (const auto& analyzer : analyzers_) analyzer->on_process_start(pid, address_map);
}

void MessageDispatcher::notify_process_exit(pid_t pid) {
  for (const auto& analyzer : analyzers_) analyzer->on_process_exit(pid);
}

void MessageDispatcher::poll_analyzers() {
  for (const auto& analyzer : analyzers_) analyzer->poll_processes();
}

void MessageDispatcher::finish_analyzers(int wait_status) {
  for (const auto& analyzer : analyzers_) analyzer->finish_analysis(wait_status);
}

}  // namespace whofreed::supervise
