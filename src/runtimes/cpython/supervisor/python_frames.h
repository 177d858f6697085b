// Converts live or recorded CPython code objects to frames.
#pragma once

#include <vector>

#include "runtimes/cpython/strings.h"
#include "target/memory.h"
#include "target/raw_stack.h"

namespace whofreed::target {

RawManagedFrame read_python_frame(const Memory& memory, const cpython::Layout& layout,
                                  const cpython::CodeFields& code, int32_t position);

// Returns at most `max_count` frames, innermost first. The thread must be stopped or blocked.
std::vector<RawManagedFrame> read_python_stack(const Memory& memory, const cpython::Layout& layout,
                                               uint64_t thread_state, size_t max_count);

}  // namespace whofreed::target
