#include "agent/heap/statistics.h"

#include <algorithm>

#include "agent/base/lock.h"
#include "agent/base/pages.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/size_classes.h"
#include "agent/heap/spans.h"

namespace whofreed::agent::heap {

Statistics collect_statistics() {
  Statistics statistics;
  if (process.state_header == nullptr) return statistics;
  page_slots::for_each_record([&](const protocol::PageRecord& record) {
    if (page_slots::get_state(record) != protocol::PageState::kLive) return;
    if (record.is_mapped_separately) {
      ++statistics.large_block_count;
      statistics.large_block_bytes += round_up(record.size, kPageSize);
    } else {
      // As much as a slot would take, so that the total does not depend on which blocks were sampled.
      statistics.page_block_bytes +=
          record.size <= kMaxSlotPayloadBytes ? kSlotSizes[get_size_class(record.size)] : record.size;
    }
  });
  const Lock lock(LockId::kSpans);
  for (const protocol::Span& span : spans::get_all_spans()) {
    const size_t live_count = std::count(spans::get_states(span), spans::get_states(span) + span.slot_count,
                                         protocol::slot_state::kLive);
    statistics.span_bytes += size_t{span.slot_count} * span.slot_size;
    statistics.live_slot_bytes += live_count * span.slot_size;
    statistics.free_slot_count += span.slot_count - live_count;
  }
  return statistics;
}

}  // namespace whofreed::agent::heap
