// Identifies the native modules and threads of any runtime, as opposed to user or library code.
#pragma once

#include <algorithm>
#include <string_view>

#include "runtimes/descriptor.h"
#include "text/prefix.h"

namespace whofreed::runtimes {

inline constexpr std::string_view kAgentFileName = "libwhofreed-agent.so";

// Returns whether `predicate` of any runtime matches `name`.
inline bool matches_any_runtime(Descriptor::NamePredicate Descriptor::* predicate, std::string_view name) {
  return std::ranges::any_of(kDescriptors,
                             [&](const Descriptor* descriptor) { return (descriptor->*predicate)(name); });
}

inline bool is_finalizer_or_cleaner_thread(std::string_view thread_name) {
  return matches_any_runtime(&Descriptor::is_finalizer_thread, thread_name) ||
         matches_any_runtime(&Descriptor::is_cleaner_thread, thread_name);
}

inline bool is_libc_module(std::string_view file_name) {
  return starts_with_any(file_name, {"libc.so", "libc-2."});
}

// Also true for the C and C++ libraries and the agent.
inline bool is_runtime_module(std::string_view file_name) {
  return is_libc_module(file_name) ||
         starts_with_any(file_name, {"ld-linux", "libpthread", "libstdc++", "libc++", "libgcc_s",
                                     "linux-vdso", kAgentFileName}) ||
         matches_any_runtime(&Descriptor::is_jit_module, file_name) ||
         matches_any_runtime(&Descriptor::is_support_module, file_name);
}

}  // namespace whofreed::runtimes
