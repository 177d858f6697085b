// POSIX clocks in nanoseconds. Async-signal-safe, and independent of the C++ runtime library.
#pragma once

#include <cstdint>
#include <ctime>

#include "arch/system_call.h"

namespace whofreed::protocol {

inline int64_t read_clock_ns(clockid_t clock_id = CLOCK_MONOTONIC) {
  // Only a coarse clock never needs the kernel or the time stamp counter, which seccomp's strict mode
  // disables.
  if (clock_id != CLOCK_MONOTONIC_COARSE && arch::call_system_call_hook(SYS_clock_gettime, {clock_id}))
    clock_id = CLOCK_MONOTONIC_COARSE;
  timespec time_value{};
  clock_gettime(clock_id, &time_value);
  return (time_value.tv_sec * 1'000'000'000) + time_value.tv_nsec;
}

}  // namespace whofreed::protocol
