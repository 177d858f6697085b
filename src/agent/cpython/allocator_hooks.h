// Replaces pymalloc, so that Python objects are allocated from the instrumented heap.
#pragma once

#include <cstddef>
#include <cstdint>

namespace whofreed::agent::cpython {

// Called after each private anonymous mmap. The mapping of pymalloc's first arena is the earliest point at
// which the interpreter's choice of allocator is final, regardless of its flags and its embedder.
void on_anonymous_mmap(uintptr_t caller_pc, size_t size);

}  // namespace whofreed::agent::cpython
