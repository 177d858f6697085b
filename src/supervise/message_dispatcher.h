// Routes agent messages and process events to the analyzers.
#pragma once

#include "supervise/allocator_call_server.h"
#include "supervise/analyzer.h"

namespace whofreed::supervise {

class MessageDispatcher {
 public:
  MessageDispatcher(SessionState& state, AnalyzerList analyzers, std::string agent_path)
      : state_(state), analyzers_(std::move(analyzers)), agent_path_(std::move(agent_path)) {}

  // Handles the messages about process lifetime, coverage and bundled allocators, and passes any other to the
  // analyzer that accepts it.
  void dispatch_request(AgentRequest& request);

  // Each of these calls the corresponding function of every analyzer.
  void notify_process_start(pid_t pid, protocol::AddressMap address_map);
  void notify_process_exit(pid_t pid);
  void poll_analyzers();
  void finish_analyzers(int wait_status);

 private:
  void handle_exec(const AgentRequest& request);
  void dispatch_to_analyzer(AgentRequest& request);

  SessionState& state_;
  AnalyzerList analyzers_;
  std::string agent_path_;
  AllocatorCallServer allocator_call_server_;
};

}  // namespace whofreed::supervise
