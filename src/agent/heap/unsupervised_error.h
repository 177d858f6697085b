// Ends a process whose heap error no supervisor has recorded, as glibc would.
#pragma once

#include <unistd.h>

#include <csignal>
#include <string_view>

#include "agent/base/signals.h"
#include "arch/system_call.h"

namespace whofreed::agent::heap {

[[noreturn]] inline void abort_unsupervised(std::string_view error_description) {
  for (const std::string_view text : {std::string_view("whofreed: aborting after "), error_description,
                                      std::string_view(", with no supervisor to report it to\n")})
    arch::invoke_system_call(SYS_write, STDERR_FILENO, text.data(), text.size());
  terminate_with_signal(SIGABRT);
}

}  // namespace whofreed::agent::heap
