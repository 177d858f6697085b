// Implements --core and --gdb for a process that is halted at a finding.
#pragma once

#include <string>

#include "supervise/listener.h"
#include "supervise/spawn.h"

namespace whofreed::supervise {

// Aborts the sender of `request` and waits for it to terminate. Returns a message with the core dump's path.
std::string dump_core(const AgentRequest& request);

// Throws if gdb is not on PATH, so that the error is reported before the command starts.
void require_debugger();

// Attaches gdb to the thread that sent `request`, and blocks until gdb exits.
void attach_debugger(const AgentRequest& request, const InheritedSignals& signals);

}  // namespace whofreed::supervise
