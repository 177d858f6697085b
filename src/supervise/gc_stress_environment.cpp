#include "supervise/gc_stress_environment.h"

#include <algorithm>

#include "target/runtime_support.h"

namespace whofreed::supervise {

void set_gc_stress_environment(uint32_t seed, std::vector<std::string>& environment) {
  // The smallest nursery exposes a bug soonest, but is very slow for a build tool that launches the program,
  // so `seed` selects one of three sizes.
  const unsigned nursery_size_shift = (seed - 1) % 3 * 2;
  for (const target::RuntimeSupport* runtime : target::kRuntimes) {
    if (!runtime->collector) continue;
    for (const target::EnvironmentSetting& setting :
         runtime->collector->get_stress_settings(nursery_size_shift)) {
      const std::string prefix = setting.name + "=";
      const auto existing_entry = std::ranges::find_if(
          environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
      if (existing_entry == environment.end()) {
        environment.push_back(prefix + setting.value);
      } else if (setting.is_option_list) {
        existing_entry->insert(prefix.size(), setting.value + " ");
      }
    }
  }
}

bool has_tracing_collector(const std::string& program) {
  return std::ranges::any_of(target::kRuntimes, [&](const target::RuntimeSupport* runtime) {
    return runtime->collector && runtime->collector->is_launcher(program);
  });
}

}  // namespace whofreed::supervise
