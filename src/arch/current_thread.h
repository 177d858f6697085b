// Identifies the calling thread without a function call.
#pragma once

#include <cstdint>

namespace whofreed::arch {

inline uintptr_t read_thread_pointer() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

// Returns pthread_self(). On x86-64, glibc's thread descriptor starts at the thread pointer.
inline uintptr_t read_pthread_self() { return read_thread_pointer(); }

}  // namespace whofreed::arch
