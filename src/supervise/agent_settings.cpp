#include "supervise/agent_settings.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "arch/registers.h"
#include "os/file_reader.h"
#include "protocol/address_map.h"
#include "supervise/cgroups.h"
#include "supervise/system_memory.h"

namespace whofreed::supervise {
namespace {

void set_guard_limits(protocol::Settings& settings) {
  constexpr uint64_t kDefaultMaxMapCount = 65'530;
  settings.max_guard_mappings = std::min<uint64_t>(
      read_number_from_file("/proc/sys/vm/max_map_count").value_or(kDefaultMaxMapCount) / 2, UINT32_MAX);
  if (settings.exact == 0 && settings.watched_site.get_bits() == 0) return;
  rlimit address_space_limit{};
  getrlimit(RLIMIT_AS, &address_space_limit);
  const uint64_t max_guard_bytes = std::min(
      {read_available_memory() / 3,
       MemoryCgroup(MemoryCgroup::read_membership(getpid())).read_memory_limit().value_or(UINT64_MAX) / 3,
       address_space_limit.rlim_cur / 8});
  settings.max_guard_pages = std::min<uint64_t>(max_guard_bytes / arch::kPageSize, UINT32_MAX);
}

}  // namespace

protocol::Settings make_agent_settings(const config::Settings& user_settings) {
  protocol::Settings settings{.exact = static_cast<uint8_t>(user_settings.exact),
                              .fill = static_cast<uint8_t>(user_settings.fill),
                              .guard_method = user_settings.guard_method,
                              .collections = static_cast<uint8_t>(user_settings.collections),
                              .delays = static_cast<uint8_t>(user_settings.delays),
                              .seed = user_settings.seed,
                              .watched_site = user_settings.watched_site,
                              .leaks = static_cast<uint8_t>(user_settings.leaks),
                              .guard_edge = user_settings.guard_edge};
  settings.poisons_at_once =
      static_cast<uint8_t>(user_settings.exact || user_settings.collections || user_settings.delays ||
                           settings.watched_site.get_bits() != 0);
  if (user_settings.shield) {
    // In shield mode no access may fault unless it also faults natively.
    settings.shield_megabytes = user_settings.shield_megabytes;
    settings.guard_method = protocol::GuardMethod::kOff;
    settings.fill = 0;
  }
  set_guard_limits(settings);
  if (user_settings.guard_megabytes)
    settings.max_guard_pages = *user_settings.guard_megabytes * (protocol::kMiB / arch::kPageSize);
  return settings;
}

}  // namespace whofreed::supervise
