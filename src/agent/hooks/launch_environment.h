// Builds a new program's environment: with the agent, even if the program has cleared it, or without the
// agent where it cannot run. This code may run after vfork, so it uses only stack memory.
#pragma once

#include <alloca.h>

#include <algorithm>
#include <string_view>

namespace whofreed::agent::hooks {

using StringArray = char* const*;

inline char* append_text(char* output, std::string_view text) { return std::ranges::copy(text, output).out; }

// Returns the size of the buffer for build_environment, or 0 if `environment` needs no change.
size_t compute_environment_bytes(StringArray environment, bool include_agent);
StringArray build_environment(void* buffer, StringArray environment, bool include_agent);

// Returns the result of `launch` for the new environment.
template <class Launch>
auto launch_with_environment(StringArray environment, bool include_agent, Launch launch) {
  const size_t buffer_bytes = compute_environment_bytes(environment, include_agent);
  return launch(buffer_bytes == 0 ? environment
                                  : build_environment(alloca(buffer_bytes), environment, include_agent));
}

// Removes the agent from LD_PRELOAD in `environ`, which libc passes to the shell of `system` and `popen`.
void remove_agent_from_own_environment();

}  // namespace whofreed::agent::hooks
