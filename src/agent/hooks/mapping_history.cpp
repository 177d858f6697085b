#include "agent/hooks/mapping_history.h"

#include <atomic>

#include "agent/base/lock.h"
#include "agent/base/mapped_ranges.h"
#include "agent/base/module_observer.h"
#include "agent/heap/lifetime_observer.h"
#include "agent/heap/memory_usage.h"
#include "agent/stacks/capture.h"

namespace whofreed::agent::hooks {
namespace {

using protocol::CallSiteInfo;

void append_event(const protocol::MappingEvent& event) {
  auto& events = get_process_state().mapping_events;
  events[std::atomic_ref(process.state_header->mapping_event_count).fetch_add(1, std::memory_order_relaxed) %
         events.size()] = event;
}

constexpr ModuleObserver kUnmappingObserver{.on_unload = record_unmapping};
WHOFREED_REGISTER_MODULE_OBSERVER(kUnmappingObserver);

}  // namespace

bool can_capture_call_site() {
  return current_thread_state != nullptr && !Lock::is_any_held_by_current_thread();
}

CallSiteInfo try_capture_call_site(arch::Caller caller, protocol::InterceptedFunction function) {
  return can_capture_call_site() ? stacks::capture_call_site(*current_thread_state, caller, function).info
                                 : CallSiteInfo();
}

void record_mapping(protocol::Range range, CallSiteInfo call_site, bool commits_memory) {
  if (process.state_header == nullptr) return;
  mapped_ranges::add_range(range);
  append_event({.range = range,
                .call_site = call_site,
                .label = process.label_index,
                .is_anonymous_writable = static_cast<uint8_t>(commits_memory)});
  if (!commits_memory) return;
  heap::memory_usage::add_mapped_bytes(static_cast<int64_t>(range.size));
  if (can_capture_call_site()) heap::memory_usage::report_growth();
}

void record_unmapping(protocol::Range range, CallSiteInfo call_site) {
  if (process.state_header == nullptr) return;
  append_event({.range = range, .call_site = call_site, .label = process.label_index, .is_removed = 1});
  for (const heap::LifetimeObserver* observer : heap::get_lifetime_observers())
    observer->before_unmap(range, call_site);
  heap::memory_usage::add_mapped_bytes(-static_cast<int64_t>(range.size));
}

}  // namespace whofreed::agent::hooks
