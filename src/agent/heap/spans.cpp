#include "agent/heap/spans.h"

#include <atomic>
#include <cstring>

#include "agent/base/lock.h"
#include "agent/base/queue.h"
#include "agent/base/region.h"
#include "agent/heap/block_metadata.h"
#include "agent/heap/canaries.h"
#include "agent/heap/large_mmap_allocator.h"
#include "agent/heap/page_release.h"
#include "agent/heap/poisoning.h"
#include "agent/heap/size_classes.h"
#include "arch/simd.h"
#include "debug/invariant.h"

namespace whofreed::agent::heap::spans {

alignas(64) constinit std::atomic<uint32_t> epoch = 0;

namespace {

using protocol::AllocationMetadata;
using protocol::kSpanUnitBytes;
using namespace protocol::slot_state;

// A span is quarantined for kSpanQuarantineEpochs, that is 16 MB of frees. Its slots may be freed after it is
// enqueued, so kSlotQuarantineEpochs is smaller. kReclaimQuarantineEpochs is larger, so that the span's own
// size class can reuse it before another class reclaims it.
constexpr size_t kEpochBytes = 2 * kMiB;
constexpr uint32_t kSpanQuarantineEpochs = 8;
constexpr uint32_t kReclaimQuarantineEpochs = 12;
constexpr int kMaxReclaimAttempts = 4;
static_assert(kSizeClassCount <= Lock::kMaxQueueCount);
static_assert(kSlotQuarantineEpochs < kSpanQuarantineEpochs &&
              kSpanQuarantineEpochs < kReclaimQuarantineEpochs);

struct alignas(64) SizeClassState {
  IntrusiveQueue<Span> quarantine;
  uintptr_t metadata_free_list = 0;  // protected by LockId::kSpans
};

struct SpanAllocator {
  alignas(64) std::atomic<uint64_t> total_freed_bytes = 0;
  std::array<SizeClassState, kSizeClassCount> size_classes{};
  std::atomic<size_t> next_reclaim_class = 0;
  // This field and the following ones are protected by LockId::kSpans. Index 0 has the single-unit spans, and
  // index 1 the multi-unit spans.
  std::array<IntrusiveQueue<Span>, 2> empty_span_queues{};
  Region slot_region;
  Region span_region;
  Region metadata_region;
  size_t used_metadata_bytes = 0;
};
constinit SpanAllocator allocator;

size_t round_up_to_group(size_t slot_count) { return round_up(slot_count, kSlotsPerGroup); }
IntrusiveQueue<Span>& get_empty_spans(size_t unit_count) {
  return allocator.empty_span_queues[unit_count == 1 ? 0 : 1];
}

Span* pop_expired(size_t size_class, uint32_t min_age_epochs) {
  IntrusiveQueue<Span>& queue = allocator.size_classes[size_class].quarantine;
  const auto is_head_expired = [&] {
    const Span* head = queue.front();
    return head != nullptr && epoch.load(std::memory_order_relaxed) - head->queued_epoch >= min_age_epochs;
  };
  if (!is_head_expired()) return nullptr;
  const Lock lock(LockId::kFirstSpanQueue, size_class);
  if (!is_head_expired()) return nullptr;
  Span* span = queue.pop();
  std::atomic_ref(span->is_queued).store(0, std::memory_order_release);
  return span;
}

void push_to_quarantine(Span& span) {
  WHOFREED_ASSERT(span.is_claimed != 0 && span.unit_index == 0);
  const Lock lock(LockId::kFirstSpanQueue, span.size_class);
  allocator.size_classes[span.size_class].quarantine.push(span);
  std::atomic_ref(span.is_queued).store(1, std::memory_order_release);
}

bool are_all_slots_reusable(const Span& span) {
  size_t reusable_count = 0;
  for (size_t first_slot = 0; first_slot < span.slot_count; first_slot += kSlotsPerGroup)
    reusable_count += std::popcount(get_reusable_mask(span, first_slot));
  return reusable_count == span.slot_count;
}

// Finds a span of `unit_count` units whose slots are all reusable, and detaches it from its size class.
Span* reclaim_span(size_t unit_count) {
  int attempt_count = 0;
  for (size_t step = 0; step < kSizeClassCount && attempt_count < kMaxReclaimAttempts; ++step) {
    const size_t source_class =
        (allocator.next_reclaim_class.load(std::memory_order_relaxed) + step) % kSizeClassCount;
    Span* span = get_span_unit_count(source_class) == unit_count
                     ? pop_expired(source_class, kReclaimQuarantineEpochs)
                     : nullptr;
    if (span == nullptr) continue;
    if (!are_all_slots_reusable(*span)) {
      push_to_quarantine(*span);
      ++attempt_count;
      continue;
    }
    allocator.next_reclaim_class.store(source_class, std::memory_order_relaxed);
    verify_checksums(*span);
    const Lock lock(LockId::kSpans);
    span->slot_count = 0;
    *reinterpret_cast<uintptr_t*>(span->metadata_address) =
        allocator.size_classes[source_class].metadata_free_list;
    allocator.size_classes[source_class].metadata_free_list = span->metadata_address;
    return span;
  }
  return nullptr;
}

Span* create_span(size_t unit_count) {
  // Leave the first unit unused, so that every span is preceded by a word for a canary.
  const size_t offset = std::max(process.state_header->used_slot_bytes, kSpanUnitBytes);
  const size_t end_offset = offset + (unit_count * kSpanUnitBytes);
  if (!allocator.slot_region.ensure_mapped(process.address_map.get_slots_address(), end_offset,
                                           protocol::kWindowBytes, Region::PageSize::kHuge) ||
      !allocator.span_region.ensure_mapped(process.address_map.get_spans_address(),
                                           end_offset / kSpanUnitBytes * sizeof(Span), protocol::kGiB)) {
    return nullptr;
  }
  Span* span = reinterpret_cast<Span*>(process.address_map.get_spans_address()) + (offset / kSpanUnitBytes);
  for (uint32_t i = 0; i < unit_count; ++i) span[i].unit_index = i;
  span->start = process.address_map.get_slots_address() + offset;
  span->is_claimed = 1;
  canaries::write_last_word(span->start);
  mapped_ranges::add_range({span->start, unit_count * kSpanUnitBytes});
  std::atomic_ref(process.state_header->used_slot_bytes).store(end_offset, std::memory_order_release);
  return span;
}

bool initialize_span(Span& span, size_t size_class) {
  WHOFREED_ASSERT(Lock::is_held(LockId::kSpans));
  WHOFREED_ASSERT(span.is_claimed != 0 && span.slot_count == 0 && span.start % kSpanUnitBytes == 0);
  const size_t slot_count = get_span_unit_count(size_class) * kSpanUnitBytes / kSlotSizes[size_class];
  const size_t metadata_bytes = round_up(slot_count * sizeof(AllocationMetadata), kSlotsPerGroup);
  uintptr_t& free_list = allocator.size_classes[size_class].metadata_free_list;
  if (free_list != 0) {
    span.metadata_address = free_list;
    free_list = *reinterpret_cast<uintptr_t*>(free_list);
  } else {
    const size_t end_offset = allocator.used_metadata_bytes + metadata_bytes + round_up_to_group(slot_count);
    if (!allocator.metadata_region.ensure_mapped(process.address_map.get_slot_records_address(), end_offset,
                                                 protocol::kWindowBytes, Region::PageSize::kHuge))
      return false;
    span.metadata_address = process.address_map.get_slot_records_address() + allocator.used_metadata_bytes;
    allocator.used_metadata_bytes = end_offset;
  }
  span.states_address = span.metadata_address + metadata_bytes;
  std::memset(get_states(span), kUnused, slot_count);
  std::memset(get_states(span) + slot_count, kLive, round_up_to_group(slot_count) - slot_count);
  span.size_class = size_class;
  span.slot_size = kSlotSizes[size_class];
  span.reciprocal = ((uint64_t{1} << Span::kReciprocalBits) / span.slot_size) + 1;
  std::atomic_ref(span.slot_count).store(slot_count, std::memory_order_release);
  return true;
}

}  // namespace

uint64_t get_reusable_mask(const Span& span, size_t first_slot) {
  const auto current_epoch = static_cast<int8_t>(epoch.load(std::memory_order_relaxed) & kEpochMask);
  uint64_t mask = 0;
  for (size_t lane = 0; lane < kSlotsPerGroup; lane += sizeof(arch::ByteVector)) {
    arch::ByteVector state;
    std::memcpy(&state, get_states(span) + first_slot + lane, sizeof state);
    const arch::ByteVector age = (current_epoch - (state & kEpochMask)) & kEpochMask;
    mask |= uint64_t{arch::to_lane_mask((state == kUnused) | ((state < 0) & (age >= kSlotQuarantineEpochs)))}
            << lane;
  }
  return mask;
}

Span* acquire_span(size_t size_class) {
  if (Span* expired_span = pop_expired(size_class, kSpanQuarantineEpochs)) return expired_span;
  const size_t unit_count = get_span_unit_count(size_class);
  Span* span = reclaim_span(unit_count);
  if (span == nullptr) large_mmap_allocator::release_to_os(unit_count * kSpanUnitBytes);
  const Lock lock(LockId::kSpans);
  if (span == nullptr) span = get_empty_spans(unit_count).pop();
  if (span == nullptr) span = create_span(unit_count);
  if (span == nullptr || initialize_span(*span, size_class)) return span;
  get_empty_spans(unit_count).push(*span);
  return nullptr;
}

void release_span(Span& span) {
  WHOFREED_ASSERT(span.is_claimed != 0);
  // Clear `is_claimed` before scanning the states: a free that the scan misses then finds the span unclaimed
  // and enqueues it.
  const std::span<const uint8_t> slot_states(get_states(span), span.slot_count);
  std::atomic_ref(span.is_claimed).store(0, std::memory_order_seq_cst);
  uint8_t combined_state = 0;
  for (const uint8_t state : slot_states) combined_state |= state;
  if ((combined_state & kFreed) != 0) enqueue_span(span);
}

void enqueue_span(Span& span) {
  if (std::atomic_ref(span.is_claimed).exchange(1, std::memory_order_acq_rel) != 0) return;
  span.queued_epoch = epoch.load(std::memory_order_relaxed);
  push_to_quarantine(span);
}

void add_freed_bytes(size_t bytes) {
  const uint64_t previous_total = allocator.total_freed_bytes.fetch_add(bytes, std::memory_order_relaxed);
  // Slots get half of the shield's memory limit.
  const size_t bytes_per_epoch =
      std::max(kEpochBytes, process.settings.shield_megabytes * kMiB / 2 / kReclaimQuarantineEpochs);
  const uint64_t elapsed_epochs =
      ((previous_total + bytes) / bytes_per_epoch) - (previous_total / bytes_per_epoch);
  if (elapsed_epochs != 0) epoch.fetch_add(elapsed_epochs, std::memory_order_relaxed);
}

bool release_to_os(size_t bytes) {
  if (!page_release::is_release_allowed()) return false;
  const size_t requested_bytes = bytes;
  for (const size_t unit_count : {get_span_unit_count(kSizeClassCount - 1), get_span_unit_count(0)}) {
    while (bytes >= unit_count * kSpanUnitBytes) {
      Span* span = reclaim_span(unit_count);
      if (span == nullptr) break;
      // The last page has the canary before the next span.
      page_release::discard_range({span->start, (unit_count * kSpanUnitBytes) - kPageSize});
      bytes -= unit_count * kSpanUnitBytes;
      const Lock lock(LockId::kSpans);
      get_empty_spans(unit_count).push(*span);
    }
  }
  return bytes != requested_bytes;
}

// Other threads may allocate and free these slots concurrently. They write the state first on allocation and
// last on free, so a mismatch is reported only if the state and the metadata are unchanged afterward.
void verify_checksums(const Span& span) {
  for (size_t i = 0; i < span.slot_count; ++i) {
    const uint8_t state = std::atomic_ref(get_states(span)[i]).load(std::memory_order_acquire);
    if (!is_freed(state)) continue;
    const uintptr_t start = span.start + (i * span.slot_size);
    const AllocationMetadata snapshot = get_metadata_array(span)[i];
    if (!poisoning::has_checksum_mismatch(snapshot, start, snapshot.requested_size)) continue;
    std::atomic_thread_fence(std::memory_order_acquire);
    if (get_states(span)[i] == state &&
        std::memcmp(&snapshot, &get_metadata_array(span)[i], sizeof snapshot) == 0) {
      report_checksum_mismatch(get_metadata_array(span)[i], start);
    }
  }
}

}  // namespace whofreed::agent::heap::spans
