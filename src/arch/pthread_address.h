// Relates a thread's thread pointer to its pthread_t.
#pragma once

#include <array>
#include <cstdint>

namespace whofreed::arch {

// Returns the address of glibc's `struct pthread`, which is the value of pthread_self(), or 0 if
// `thread_pointer` is 0. On x86-64 the thread pointer points to the start of that struct.
constexpr uintptr_t get_pthread_address(uintptr_t thread_pointer) { return thread_pointer; }

inline constexpr uint64_t kPthreadStructBytes = 2304;
inline constexpr uint64_t kPthreadThreadIdOffset = 720;

using ThreadControlBlockHeader = std::array<uint64_t, 3>;

// The thread pointer points to the thread control block, whose `tcb` and `self` fields hold the same address.
constexpr bool is_thread_pointer(uint64_t address, const ThreadControlBlockHeader& header) {
  return header[0] == address && header[2] == address;
}

}  // namespace whofreed::arch
