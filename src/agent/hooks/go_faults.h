// Recognizes the faults after which Go's handler exits. It does so with a direct system call and no further
// signal, so such a fault must be reported before that handler runs.
#pragma once

#include <cstdint>

namespace whofreed::agent::hooks {

// Returns whether `handler` belongs to the Go runtime and `pc` is in C code, from which Go cannot recover.
bool is_fatal_in_go_handler(uintptr_t handler, uintptr_t pc);

}  // namespace whofreed::agent::hooks
