// Detects the modules that have an allocator of their own, by how they obtain memory from the kernel. Each is
// redirected to the instrumented heap if possible, and named in the coverage.
#pragma once

#include <cstddef>
#include <cstdint>

namespace whofreed::agent::hooks {

// Call after the code at `caller_pc` has mapped `size` bytes, with the arguments of its mmap.
void detect_allocator_mapping(uintptr_t caller_pc, size_t size, int protection, int flags);

}  // namespace whofreed::agent::hooks
