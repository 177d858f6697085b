#include "diagnose/symbolize/memory_usage_history.h"

namespace whofreed::diagnose {

std::vector<Event> symbolize_largest_sites(const MemoryUsageHistory& history,
                                           target::Symbolizer& symbolizer) {
  std::vector<Event> events;
  if (!history.heap_profile) return events;
  for (const target::AllocationSiteUsage& site : history.heap_profile->largest_sites)
    events.push_back(
        symbolizer.make_event(Role::kAllocated, site.thread, site.stack, history.process.working_directory));
  return events;
}

}  // namespace whofreed::diagnose
