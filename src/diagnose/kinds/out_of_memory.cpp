#include "diagnose/kinds/out_of_memory.h"

#include <algorithm>
#include <csignal>
#include <format>
#include <ranges>

#include "diagnose/kinds/error_diagnoses.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "text/byte_count.h"

namespace whofreed::diagnose {
namespace {

constexpr size_t kMaxReportedLocations = 4;
constexpr uint64_t kMinShareDivisor = 50;

struct LocationUsage {
  std::string name;
  Event event;
  uint64_t bytes = 0;
  uint64_t block_count = 0;
};

// Aggregates by source location, because one line can reach the allocator through many stacks.
std::vector<LocationUsage> find_largest_locations(const MemoryUsageHistory& history,
                                                  std::span<const Event> site_events) {
  std::vector<LocationUsage> locations;
  for (const auto& [site_usage, event] :
       std::views::zip(history.heap_profile.value().largest_sites, site_events)) {
    const std::string name = describe_site(event);
    auto location = std::ranges::find(locations, name, &LocationUsage::name);
    if (location == locations.end()) location = locations.insert(location, {name, event});
    location->bytes += site_usage.byte_count;
    location->block_count += site_usage.block_count;
  }
  std::ranges::stable_sort(locations, std::greater(), &LocationUsage::bytes);
  std::erase_if(locations, [&](const LocationUsage& location) {
    return location.bytes < history.heap_profile->program_bytes / kMinShareDivisor;
  });
  locations.resize(std::min(locations.size(), kMaxReportedLocations));
  return locations;
}

// Returns the location with the most live bytes if it has at least a quarter of the total, and otherwise
// nullopt.
std::optional<std::string> add_memory_usage(Finding& finding, const MemoryUsageHistory& history,
                                            std::span<const Event> site_events) {
  finding.process = history.process.id;
  finding.program = history.process.program;
  finding.growth = history.rss_samples;
  finding.remedy =
      "If the largest allocation site grows without bound, it leaks or caches: free what it allocates, or "
      "limit it. If it needs that much memory, process smaller batches or raise the limit. No freed block "
      "was involved.";
  if (!history.heap_profile) {
    finding.remarks.emplace_back(
        "Little of its memory was allocated from the instrumented heap, so no allocation site is known.");
    return std::nullopt;
  }
  std::vector<LocationUsage> locations = find_largest_locations(history, site_events);
  for (LocationUsage& location : locations) {
    location.event.detail = std::format("held about {} in {} block{}", format_byte_count(location.bytes),
                                        location.block_count, location.block_count == 1 ? "" : "s");
    finding.events.push_back(location.event);
  }
  finding.own_bytes = history.heap_profile->overhead_bytes;
  finding.remarks.push_back(std::format(
      "At the last sample the program had allocated {}, and whofreed's metadata and quarantine used {} "
      "more.",
      format_byte_count(history.heap_profile->program_bytes),
      format_byte_count(history.heap_profile->overhead_bytes)));
  if (history.heap_profile->overhead_bytes > history.heap_profile->program_bytes / 2)
    finding.remarks.emplace_back(
        "That overhead is a large part of the total, so the program may fit in memory without whofreed.");
  const uint64_t resident_bytes = history.rss_samples.empty() ? 0 : history.rss_samples.back().bytes;
  return !locations.empty() &&
                 locations.front().bytes >= std::max(history.heap_profile->program_bytes, resident_bytes) / 4
             ? std::optional(locations.front().name)
             : std::nullopt;
}

}  // namespace

Finding diagnose_oom_kill(const MemoryUsageHistory& history, std::span<const Event> site_events) {
  Finding finding{.kind = Kind::kOutOfMemory};
  const std::optional<std::string> dominant_location = add_memory_usage(finding, history, site_events);
  finding.summary = std::format(
      "the kernel killed {} because {}{}", history.process.program,
      history.cgroup_limit
          ? std::format("its cgroup reached its limit of {}", format_byte_count(*history.cgroup_limit))
          : "the machine ran out of memory",
      dominant_location ? std::format("; {} held the most", *dominant_location) : "");
  return finding;
}

bool is_caused_by_allocation_failure(const ErrorDescription& error, const Event& allocation_event) {
  const auto* crash = error.info.get_if<CrashError>();
  if (crash == nullptr || is_caused_by_shutdown(error)) return false;
  const protocol::Signal& signal = crash->signal;
  if (error.abort_info.reason == AbortInfo::kRustAllocationFailure) return true;
  if (error.abort_info.reason == AbortInfo::kException) return error.abort_info.detail == "std::bad_alloc";
  const bool is_null_dereference =
      signal.number == SIGSEGV && signal.code == SEGV_MAPERR && signal.address < kNullAddressLimit;
  if (signal.number != SIGABRT && !is_null_dereference) return false;
  // Require that the function that requested the allocation is still on the stack.
  const Frame* requesting_frame = find_responsible_frame(allocation_event);
  return requesting_frame != nullptr &&
         std::ranges::any_of(error.use_event.value().frames, [&](const Frame& frame) {
           return frame.function == requesting_frame->function && frame.module == requesting_frame->module;
         });
}

Finding diagnose_allocation_failure(const MemoryUsageHistory& history, std::span<const Event> site_events,
                                    Event allocation_event, uint64_t requested_bytes, Event crash_event) {
  Finding finding{.kind = Kind::kOutOfMemory, .block_size = requested_bytes};
  finding.summary = std::format("{} failed to allocate {}, which terminated the process",
                                describe_site(allocation_event), format_byte_count(requested_bytes));
  allocation_event.detail = std::format("failed to allocate {}", format_byte_count(requested_bytes));
  crash_event.detail = "terminated";
  finding.events = {std::move(allocation_event), std::move(crash_event)};
  add_memory_usage(finding, history, site_events);
  if (history.heap_profile && requested_bytes > history.heap_profile->program_bytes)
    finding.remedy =
        "This single request exceeds all other memory that the program had allocated. Check how its size is "
        "computed.";
  return finding;
}

}  // namespace whofreed::diagnose
