// Asks the supervisor to scan this process for leaks.
#pragma once

#include "protocol/leak_check.h"

namespace whofreed::agent::inline thread {

// Blocks until the supervisor has finished. Does nothing without --leaks. Async-signal-safe.
void request_leak_check(protocol::LeakCheck check = {});

}  // namespace whofreed::agent::inline thread
