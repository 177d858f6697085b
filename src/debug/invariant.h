// Checked invariants. They are compiled in only with the CMake option WHOFREED_DEBUG.
#pragma once

#include <unistd.h>

#include "debug/log.h"

namespace whofreed::debug {

// Traps instead of calling abort, which takes a lock in glibc. In the agent, the supervisor then reports the
// signal with the failing stack.
[[noreturn, gnu::noinline, gnu::cold]] inline void fail_invariant(const char* file, int line,
                                                                  const char* condition) {
  append_to_log(file, ":", line, ": invariant violated: ", condition);
  LineBuffer("whofreed: ", file, ":", line, ": invariant violated: ", condition).write_line(STDERR_FILENO);
  __builtin_trap();
}

}  // namespace whofreed::debug

// Terminates the process if the condition is false. Async-signal-safe. Without WHOFREED_DEBUG, the condition
// is compiled but not evaluated. It must hold whatever the target does: a bug in the target is a finding.
#define WHOFREED_ASSERT(...)                                                 \
  do {                                                                       \
    if constexpr (::whofreed::debug::kIsEnabled) {                           \
      if (!static_cast<bool>(__VA_ARGS__))                                   \
        ::whofreed::debug::fail_invariant(__FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                        \
  } while (false)
