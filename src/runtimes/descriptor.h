// The properties of a runtime that both the agent and the supervisor use.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "runtimes/registry.h"

namespace whofreed::runtimes {

constexpr bool match_nothing(std::string_view /*name*/) { return false; }

// The agent calls the predicates inside an allocation, so they must not allocate or lock.
struct Descriptor {
  using NamePredicate = bool (*)(std::string_view name);

  std::string_view language_name;  // a frame's `language` in a report
  // Matches the file name of the module that contains the JIT compiler and the tracing collector.
  NamePredicate is_jit_module = match_nothing;
  // Matches the file names of the runtime's other modules.
  NamePredicate is_support_module = match_nothing;
  // Matches the paths of executable mappings that are not ELF modules.
  NamePredicate is_jit_mapping = match_nothing;
  // Both match a kernel thread name, which is truncated to 15 bytes.
  NamePredicate is_finalizer_thread = match_nothing;
  NamePredicate is_cleaner_thread = match_nothing;
};

}  // namespace whofreed::runtimes

#define WHOFREED_DECLARE_DESCRIPTOR(runtime, enumerator)   \
  namespace whofreed::runtime {                            \
  extern constinit const runtimes::Descriptor kDescriptor; \
  }
WHOFREED_RUNTIMES(WHOFREED_DECLARE_DESCRIPTOR)
#undef WHOFREED_DECLARE_DESCRIPTOR

namespace whofreed::runtimes {

#define WHOFREED_DESCRIPTOR_ADDRESS(runtime, enumerator) &runtime::kDescriptor,
inline constexpr std::array kDescriptors{WHOFREED_RUNTIMES(WHOFREED_DESCRIPTOR_ADDRESS)};
#undef WHOFREED_DESCRIPTOR_ADDRESS

// Returns null for Language::kNative and for a value that is not an enumerator.
constexpr const Descriptor* find_descriptor(Language language) {
  const size_t index = std::to_underlying(language) - size_t{1};
  return index < kDescriptors.size() ? kDescriptors[index] : nullptr;
}

}  // namespace whofreed::runtimes
