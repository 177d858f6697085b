// The supervisor's interface to a runtime, which src/runtimes/NAME/supervisor/support.cpp implements.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "finding/finding.h"
#include "runtimes/descriptor.h"
#include "target/jit_reader.h"
#include "target/memory.h"

namespace whofreed::target {

struct Module;

struct EnvironmentSetting {
  std::string name;
  std::string value;
  // `value` is prepended to the user's options, of which the last must take precedence. If false, `value`
  // applies only if the variable is unset.
  bool is_option_list = false;
};

// How `hunt` provokes an early finalizer, and how a finding explains one.
struct TracingCollector {
  // Guesses from the path `program` whether it runs on this runtime.
  bool (*is_launcher)(const std::filesystem::path& program);
  // Returns settings that make collections frequent, with the smallest nursery size shifted left by
  // `nursery_size_shift`. They also force optimization, because only optimized code drops a reference before
  // the end of its scope.
  std::vector<EnvironmentSetting> (*get_stress_settings)(unsigned nursery_size_shift);
  // Matches the qualified name of a finalizer method, whose class is the wrapper of the freed handle.
  runtimes::Descriptor::NamePredicate is_finalizer_method;
  // Optional. Returns the name of the runtime's own wrapper type that `free_event` released, or "".
  std::string_view (*find_builtin_wrapper)(const Event& free_event) = nullptr;
  std::string_view keep_alive_api;        // completes "Keep it alive until f returns, with "
  std::string_view cancel_finalizer_api;  // empty if the runtime has none
};

// Every member after `descriptor` is optional.
struct RuntimeSupport {
  const runtimes::Descriptor* descriptor;
  // Called for a `module` that matches Descriptor::is_jit_module. `memory` outlives the result.
  std::unique_ptr<JitReader> (*create_jit_reader)(const Memory& memory, const Module& module) = nullptr;
  // Completes the origin and the source path of a `frame` that the JitReader returned.
  void (*resolve_source)(Frame& frame, const std::filesystem::path& working_directory) = nullptr;
  std::optional<TracingCollector> collector;
};

}  // namespace whofreed::target

#define WHOFREED_DECLARE_SUPPORT(runtime, enumerator)     \
  namespace whofreed::runtime {                           \
  extern constinit const target::RuntimeSupport kSupport; \
  }
WHOFREED_RUNTIMES(WHOFREED_DECLARE_SUPPORT)
#undef WHOFREED_DECLARE_SUPPORT

namespace whofreed::target {

#define WHOFREED_SUPPORT_ADDRESS(runtime, enumerator) &runtime::kSupport,
inline constexpr std::array kRuntimes{WHOFREED_RUNTIMES(WHOFREED_SUPPORT_ADDRESS)};
#undef WHOFREED_SUPPORT_ADDRESS

// `language` must not be Language::kNative.
inline const RuntimeSupport& get_runtime(Language language) {
  return *kRuntimes.at(std::to_underlying(language) - size_t{1});
}

}  // namespace whofreed::target
