// Checks the pointers that the program passes to the kernel. The kernel's access to a freed block raises no
// signal: it succeeds undetected, or fails with EFAULT on a guard page or a tagged pointer. The check
// precedes the call, because a failed call may already have consumed a datagram, a connection or a child's
// status.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace whofreed::agent::hooks {

inline constexpr size_t kUnknownSize = SIZE_MAX;

using CallArguments = std::array<long, 6>;

// Reports `address` if it is in a freed block, was read from one or is uninitialized, and restores the block.
// The kernel accesses at most `max_bytes`. Returns the address to pass to the kernel.
uintptr_t check_address(uintptr_t address, size_t max_bytes, const char* function_name);

template <class T>
T* check_pointer(T* pointer, const char* function_name, size_t max_bytes = kUnknownSize) {
  return reinterpret_cast<T*>(check_address(reinterpret_cast<uintptr_t>(pointer), max_bytes, function_name));
}

// Returns whether check_address would report a use after free.
bool is_dangling_address(uintptr_t address);

// Returns whether the argument of the ioctl `request` is known to be a pointer.
bool is_pointer_ioctl(uint32_t request);

// Checks and updates `arguments`. `signature` has one character for each, and may omit trailing integers:
//
//   -  not a pointer               p  pointer                      a  null-terminated array of strings
//   b  buffer, before its size     n  buffer, before an int count  c  buffer, after an int count
//   e  buffer, before an element size and an element count
//   v  iovec array, before its count         m  msghdr             M  mmsghdr array, before its count
//   s  signal mask for the duration of the call
//   f  futex word, before the operation      i  ioctl argument     l  fcntl argument
//   E  epoll_ctl event
void check_arguments(const char* signature, CallArguments& arguments, const char* function_name);

}  // namespace whofreed::agent::hooks
