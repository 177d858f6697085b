// Finds the fault that a crash handler was handling when it aborted or raised the signal again.
#pragma once

#include "protocol/messages.h"
#include "target/process.h"

namespace whofreed::diagnose {

// Returns `message.signal` unless `message` is a fatal signal that a fault handler caused.
protocol::Signal find_original_signal(target::Process& process, const protocol::Message& message);

// Returns whether `message` is a fault of a JIT runtime's own code, inside its handler of an earlier fault.
// HotSpot's error log reads the memory around every register, whether or not that is a live block.
bool is_crash_handler_probe(target::Process& process, const protocol::Message& message);

}  // namespace whofreed::diagnose
