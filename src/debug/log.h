// The debug log of the agent and the supervisor. It is compiled in only with the CMake option WHOFREED_DEBUG.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string_view>

#include "debug/line_buffer.h"
#include "protocol/clock.h"
#include "protocol/environment.h"

namespace whofreed::debug {

#ifdef WHOFREED_DEBUG
inline constexpr bool kIsEnabled = true;
#else
inline constexpr bool kIsEnabled = false;
#endif

// The environment variable that names the log file. Without it, nothing is logged.
inline constexpr std::string_view kLogVariable = "WHOFREED_DEBUG_LOG";

// Opens the file for each line, so that the target holds no descriptor that it could close or reuse.
template <class... Parts>
[[gnu::noinline, gnu::cold]] void append_to_log(const Parts&... parts) {
  const char* path = protocol::find_variable(environ, kLogVariable);
  if (path == nullptr) return;
  const long descriptor = arch::open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) return;
  LineBuffer(protocol::read_clock_ns() / 1000, " ", arch::invoke_system_call(SYS_getpid), "/",
             arch::invoke_system_call(SYS_gettid), " ", parts...)
      .write_line(descriptor);
  arch::invoke_system_call(SYS_close, descriptor);
}

}  // namespace whofreed::debug

// Logs "MICROSECONDS PID/TID " followed by the arguments, which LineBuffer formats. Async-signal-safe, and
// preserves errno. Without WHOFREED_DEBUG, the arguments are compiled but not evaluated.
#define WHOFREED_LOG(...)                                                                       \
  do {                                                                                          \
    if constexpr (::whofreed::debug::kIsEnabled) ::whofreed::debug::append_to_log(__VA_ARGS__); \
  } while (false)
