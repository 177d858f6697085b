// Maps the legacy system calls of x86-64 to those that every architecture has.
#pragma once

#include <sys/syscall.h>

namespace whofreed::arch {

// Returns the portable system call that waits for the same event as `number`, or `number` itself. The first
// argument of `select` has the same meaning in its replacement.
constexpr long to_portable_system_call(long number) {
  switch (number) {
    case SYS_select:
      return SYS_pselect6;
    case SYS_poll:
      return SYS_ppoll;
    case SYS_epoll_wait:
      return SYS_epoll_pwait;
    case SYS_pause:
      return SYS_rt_sigsuspend;
    default:
      return number;
  }
}

}  // namespace whofreed::arch
