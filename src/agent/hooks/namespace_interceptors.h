// Keeps a process supervised when it leaves the network namespace that contains the supervisor's socket.
#pragma once

#include <cstdint>

namespace whofreed::agent::hooks {

// Call it before a system call that changes the namespaces in `clone_flags`. Returns the argument for
// finish_namespace_change.
bool prepare_namespace_change(uint64_t clone_flags);

// Closes the relay again if the calling thread does not need it.
void finish_namespace_change(bool has_opened_relay);

// `namespace_type` is the argument of setns, for which 0 means any type.
uint64_t to_clone_flags(int namespace_type);

}  // namespace whofreed::agent::hooks
