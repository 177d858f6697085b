// Captures the first line of a `Fatal Python error:` message, which the interpreter does not store.
#pragma once

#include <cstdint>
#include <string_view>

namespace whofreed::agent::cpython {

// Called with the text that write or fputs sends to stderr. `caller_pc` is the return address of fputs.
void capture_stderr_write(std::string_view text);
void capture_stderr_fputs(std::string_view text, uintptr_t caller_pc);

}  // namespace whofreed::agent::cpython
