// Builds the symbolized events of a finding from the stacks of a process.
#pragma once

#include "finding/finding.h"
#include "protocol/messages.h"
#include "target/process.h"

namespace whofreed::target {

// Does not read the memory of `process`.
Event make_event(const Process& process, Role role, Thread thread, const RawStack& stack);

// Returns an event with the stack and thread that the agent recorded as `call_site`, without the innermost
// `skip_count` native frames.
Event make_recorded_event(Process& process, Role role, protocol::CallSiteInfo call_site,
                          size_t skip_count = 0);

// Returns an event with one frame, for the function that starts at `address`.
Event make_function_event(Process& process, Role role, uint64_t address);

// Returns an event with the stack of the thread that sent `message`, unwound from `registers`.
Event make_live_event(Process& process, Role role, const protocol::Message& message,
                      const arch::Registers& registers);

}  // namespace whofreed::target
