#include "agent/heap/untagged_slots.h"

#include "agent/base/lock.h"
#include "arch/simd.h"

namespace whofreed::agent::heap::untagged_slots {

constinit decltype(span_bitmap) span_bitmap{};

namespace {

using protocol::Span;
namespace state = slots::state;

// These bound the time that one allocation spends on a large heap. The next search resumes where this one
// stops.
constexpr size_t kMaxSearchedWords = 256;
constexpr size_t kMaxVisitedSpans = 256;

constinit std::atomic<size_t> next_word_index = 0;

uint64_t get_untagged_mask(const Span& span, size_t first_slot) {
  uint64_t mask = 0;
  for (size_t lane = 0; lane < spans::kSlotsPerGroup; lane += sizeof(arch::ByteVector)) {
    arch::ByteVector states;
    std::memcpy(&states, spans::get_states(span) + first_slot + lane, sizeof states);
    mask |= uint64_t{arch::to_lane_mask((states & state::kUntagged) != 0)} << lane;
  }
  return mask;
}

// No thread can allocate from a queued span while the lock of its queue is held. Returns the tagged bytes.
size_t try_tag_span(const slots::ThreadCache& cache, Span& span) {
  const size_t size_class = std::atomic_ref(span.size_class).load();
  if (cache.cursors[size_class].span == &span) return tag_span(span) * span.slot_size;
  const auto is_queued = [&] {
    return std::atomic_ref(span.is_queued).load() != 0 &&
           std::atomic_ref(span.size_class).load() == size_class;
  };
  if (!is_queued()) return 0;
  const Lock lock(LockId::kFirstSpanQueue, size_class);
  return is_queued() ? tag_span(span) * span.slot_size : 0;
}

}  // namespace

size_t tag_span(Span& span) {
  const size_t unit_number = get_unit_number(span);
  span_bitmap[unit_number / 64].fetch_and(~(uint64_t{1} << (unit_number % 64)));
  size_t tagged_count = 0;
  for (size_t first_slot = 0; first_slot < span.slot_count; first_slot += spans::kSlotsPerGroup) {
    uint64_t mask = get_untagged_mask(span, first_slot);
    // A slot whose quarantine has expired is about to be overwritten.
    if (mask != 0) mask &= ~spans::get_reusable_mask(span, first_slot);
    for (; mask != 0; mask &= mask - 1, ++tagged_count) {
      const slots::Slot slot{&span, first_slot + std::countr_zero(mask)};
      const uint8_t freed_state = slot.get_state();
      slot.set_state(state::kBusy);
      arch::order_stores();
      // A mismatch is reported when the slot is reused, because the caller may hold a lock.
      std::ignore = poisoning::tag_remaining_words(slot.get_metadata(), slot.get_start(),
                                                   slot.get_metadata().requested_size);
      slot.set_state(freed_state & ~state::kUntagged);
    }
  }
  return tagged_count;
}

void tag_spans(const slots::ThreadCache& cache, size_t bytes) {
  auto* all_spans = reinterpret_cast<Span*>(process.address_map.get_spans_address());
  const size_t word_count = (process.state_header->used_slot_bytes / protocol::kSpanUnitBytes / 64) + 1;
  const size_t first_index = next_word_index.load(std::memory_order_relaxed) % word_count;
  size_t word_index = first_index;
  size_t tagged_bytes = 0;
  size_t visited_count = 0;
  for (size_t step = 0; step < std::min(word_count, kMaxSearchedWords) && tagged_bytes < bytes &&
                        visited_count < kMaxVisitedSpans;
       ++step) {
    for (uint64_t bits = span_bitmap[word_index].load(std::memory_order_relaxed);
         bits != 0 && tagged_bytes < bytes; bits &= bits - 1, ++visited_count)
      tagged_bytes += try_tag_span(cache, all_spans[(word_index * 64) + std::countr_zero(bits)]);
    if (tagged_bytes < bytes && ++word_index == word_count) word_index = 0;
  }
  if (word_index != first_index) next_word_index.store(word_index, std::memory_order_relaxed);
}

}  // namespace whofreed::agent::heap::untagged_slots
