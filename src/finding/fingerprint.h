// Computes an identifier for a bug that is stable across runs, modes and machines.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed {

// Returns the innermost native function names of `event`, without addresses or directories.
std::string compute_native_signature(const Event& event);

// Returns the source locations of the innermost managed frame and the innermost managed user frame.
std::string compute_managed_signature(const Event& event);

// An error on a freed block is identified by its allocation and free stacks. The use stack is excluded: which
// use is detected, and whether it is an access or a second free, depends on the mode and on timing.
std::string compute_fingerprint(const Finding& finding);

}  // namespace whofreed
