// The agent's socket client for the supervisor. Every function is async-signal-safe.
#pragma once

#include <string_view>

#include "protocol/messages.h"

namespace whofreed::agent::inline thread::supervisor_client {

void send_start_notification();
void send_exit_notification();

// Returns whether to preload the agent into the executable that `program_descriptor` refers to.
bool send_launch_request(int program_descriptor);

// If `name` is empty, each value of `gap` is sent only once.
void report_coverage_gap(protocol::CoverageGap gap, std::string_view name = {});

// Sends `message`, which must contain the calling thread's registers, and blocks until the supervisor has
// read this process and replied.
protocol::Reply send_request(protocol::Message& message);

// Captures the calling thread's registers and sends a request of `type` for `address`.
protocol::Reply send_request(protocol::MessageType type, uintptr_t address,
                             std::string_view function_name = {});

protocol::Reply send_request(const protocol::PythonEvent& event, std::string_view function_name = {});

// Delays process exit until the other threads' requests have been answered, or for about 20 seconds.
void wait_for_pending_requests();

}  // namespace whofreed::agent::inline thread::supervisor_client
