#include "diagnose/symbolize/mapping_origin.h"

#include <algorithm>
#include <memory>

#include "target/event_builder.h"

namespace whofreed::diagnose {
namespace {

// Returns the last call of mprotect on `address` that followed `min_mapping_event_count` mapping events.
protocol::CallSiteInfo find_protection_site(const target::HeapReader& heap, uint64_t address,
                                            uint64_t min_mapping_event_count) {
  const auto history = std::make_unique<protocol::ProtectionHistory>();
  heap.get_memory().copy_bytes(
      heap.get_address_map().get_state_address() + offsetof(protocol::ProcessState, protection_history),
      std::as_writable_bytes(std::span(history.get(), 1)));
  for (size_t age = 1; age <= std::min(history->event_count, history->events.size()); ++age) {
    const protocol::ProtectionEvent& event =
        history->events.at((history->event_count - age) % history->events.size());
    if (event.range.contains(address) && event.mapping_event_count >= min_mapping_event_count)
      return event.call_site;
  }
  return {};
}

std::optional<Event> make_origin_event(target::Process& process, protocol::CallSiteInfo call_site,
                                       std::string detail) {
  if (call_site.get_thread_number() == 0) return std::nullopt;
  Event event = target::make_recorded_event(process, Role::kAllocated, call_site);
  event.detail = std::move(detail);
  return event;
}

}  // namespace

void add_mapping_origin(target::Process& process, uint64_t address, ErrorDescription& error) {
  const target::HeapReader& heap = process.get_heap();
  if (!heap.has_agent()) return;
  const std::vector<protocol::MappingEvent> events = heap.read_mapping_events();
  const auto event = std::ranges::find_if(
      events, [&](const protocol::MappingEvent& candidate) { return candidate.range.contains(address); });
  uint64_t min_mapping_event_count = 0;
  if (const std::optional<target::Block> block = heap.find_block(address)) {
    error.allocation_event = make_origin_event(process, block->allocation_site, "allocated it");
  } else if (event != events.end()) {
    min_mapping_event_count = heap.get_header().mapping_event_count - (event - events.begin());
    if (event->is_removed == 0)
      error.allocation_event = make_origin_event(process, event->call_site, "mapped it");
  }
  if (error.mapping && !error.mapping->writable)
    error.protection_event = make_origin_event(
        process, find_protection_site(heap, address, min_mapping_event_count), "protected it");
}

}  // namespace whofreed::diagnose
