// Raw system calls. Unlike the libc wrappers, they preserve errno, are not cancellation points and cannot be
// interposed. On failure they return the negated error number.
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace whofreed::arch {

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

// If set, precedes each system call. It returns a result to use instead of making the call, or nullopt.
using SystemCallHook = std::optional<long> (*)(long number, const std::array<long, 6>& arguments);
inline constinit std::atomic<SystemCallHook> system_call_hook = nullptr;

template <class T>
long to_argument(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Bypasses `system_call_hook`.
inline long enter_kernel(long number, const std::array<long, 6>& values) {
  register const long r10 asm("r10") = values[3];
  register const long r8 asm("r8") = values[4];
  register const long r9 asm("r9") = values[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(values[0]), "S"(values[1]), "d"(values[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline std::optional<long> call_system_call_hook(long number, const std::array<long, 6>& values) {
  const SystemCallHook hook = system_call_hook.load(std::memory_order_acquire);
  return hook != nullptr ? hook(number, values) : std::nullopt;
}

template <class... Arguments>
long invoke_system_call(long number, Arguments... arguments) {
  const std::array<long, 6> values{to_argument(arguments)...};
  const std::optional<long> result = call_system_call_hook(number, values);
  return result ? *result : enter_kernel(number, values);
}

// These system calls exist only on older architectures. A seccomp filter written for glibc on x86-64 may
// forbid their replacements.
inline constexpr long kOpenSystemCall = SYS_open;
inline constexpr long kAccessSystemCall = SYS_access;
inline constexpr long kReadLinkSystemCall = SYS_readlink;
inline constexpr long kForkSystemCall = SYS_fork;
inline long open_file(const char* path, int flags, unsigned mode = 0) {
  return invoke_system_call(kOpenSystemCall, path, flags, mode);
}
inline long check_file_access(const char* path, int mode) {
  return invoke_system_call(kAccessSystemCall, path, mode);
}
inline long read_link(const char* path, char* buffer, size_t buffer_size) {
  return invoke_system_call(kReadLinkSystemCall, path, buffer, buffer_size);
}
inline void set_alarm(unsigned seconds) { invoke_system_call(SYS_alarm, seconds); }

}  // namespace whofreed::arch
