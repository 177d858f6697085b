#include "agent/heap/slots.h"

#include <csignal>

#include "agent/base/lock.h"
#include "agent/base/signals.h"
#include "agent/heap/memory_usage.h"

namespace whofreed::agent::heap::slots {

bool refill_cursor(Cursor& cursor, size_t size_class) {
  memory_usage::report_growth();
  while (cursor.reusable_mask == 0) {
    cursor.group_start += spans::kSlotsPerGroup;
    if (cursor.span == nullptr || cursor.group_start >= cursor.span->slot_count) {
      // acquire_span may call an interceptor that allocates.
      if (Span* span = std::exchange(cursor.span, nullptr)) spans::release_span(*span);
      cursor = {.reusable_mask = 0, .span = spans::acquire_span(size_class), .group_start = 0};
      if (cursor.span == nullptr) return false;
    }
    cursor.reusable_mask = spans::get_reusable_mask(*cursor.span, cursor.group_start);
  }
  return true;
}

void handle_damaged_slot(Slot slot) {
  slot.set_state(state::kLive);
  if (!canaries::verify_slot(slot)) terminate_with_signal(SIGABRT);
  slot.set_state(state::kBusy);
}

bool verify_all_slots() {
  const Lock lock(LockId::kSpans);
  // Live blocks come first, because an overflow explains the writes to the freed slots after it.
  for (Span& span : spans::get_all_spans()) {
    if (span.has_changed_shared_page != 0) continue;
    for (Slot slot{&span, 0}; slot.index < span.slot_count; ++slot.index) {
      if (slot.get_state() == state::kLive && !canaries::is_slot_intact(slot) && !canaries::verify_slot(slot))
        return false;
    }
  }
  for (const Span& span : spans::get_all_spans()) {
    if (span.has_changed_shared_page == 0) spans::verify_checksums(span);
  }
  return true;
}

}  // namespace whofreed::agent::heap::slots
