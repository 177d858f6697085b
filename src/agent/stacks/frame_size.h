// Measures the stack frame of a hook's caller.
#pragma once

#include <cstddef>
#include <optional>

#include "arch/caller.h"

namespace whofreed::agent::stacks {

// Returns the bytes from `caller.sp` up to the end of that frame. Returns nullopt if the frame has no unwind
// rule, or if the call interrupted the agent.
std::optional<size_t> measure_frame_size(arch::Caller caller);

}  // namespace whofreed::agent::stacks
