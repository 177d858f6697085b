// Finds the quarantined slots whose pointers have not been tagged yet, and tags them.
#pragma once

#include <array>
#include <atomic>

#include "agent/heap/slots.h"

namespace whofreed::agent::heap::untagged_slots {

// One bit per span unit, set in a span's first unit if the span may have a slot with slot_state::kUntagged.
extern constinit std::array<std::atomic<uint64_t>, protocol::kWindowBytes / protocol::kSpanUnitBytes / 64>
    span_bitmap;

inline size_t get_unit_number(const protocol::Span& span) {
  return (span.start - process.address_map.get_slots_address()) / protocol::kSpanUnitBytes;
}

inline bool is_marked(const protocol::Span& span) {
  const size_t unit_number = get_unit_number(span);
  return ((span_bitmap[unit_number / 64].load(std::memory_order_relaxed) >> (unit_number % 64)) & 1) != 0;
}

// Quarantines a freed slot of which only the head is tagged.
inline void add_slot(slots::Slot slot) {
  slots::quarantine_slot(slot, slots::state::kUntagged);
  if (is_marked(*slot.span)) return;
  const size_t unit_number = get_unit_number(*slot.span);
  span_bitmap[unit_number / 64].fetch_or(uint64_t{1} << (unit_number % 64));
}

// The calling thread must own `span`. Returns the number of slots that it tagged.
size_t tag_span(protocol::Span& span);

// Tags about `bytes` of slots, in spans that are queued or belong to `cache`.
void tag_spans(const slots::ThreadCache& cache, size_t bytes);

}  // namespace whofreed::agent::heap::untagged_slots
