// The allocation and deallocation fast paths for small blocks. They use no lock and no atomic
// read-modify-write.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "agent/heap/block_metadata.h"
#include "agent/heap/canaries.h"
#include "agent/heap/poisoning.h"
#include "agent/heap/size_classes.h"
#include "agent/heap/slot.h"
#include "arch/memory_order.h"
#include "debug/invariant.h"

namespace whofreed::agent::heap::slots {

// Iterates over one span in address order, kSlotsPerGroup slots at a time.
struct Cursor {
  uint64_t reusable_mask;  // one bit per slot, starting at `group_start`
  Span* span;
  uint32_t group_start;
};

struct ThreadCache {
  size_t freed_bytes;
  std::array<Cursor, kSizeClassCount> cursors;
};

bool refill_cursor(Cursor& cursor, size_t size_class);

// Returns a slot that the caller must initialize and pass to finish_allocation. Its `span` is null if out of
// memory.
[[gnu::always_inline]] inline Slot begin_allocation(ThreadCache& cache, size_t size_class) {
  Cursor& cursor = cache.cursors[size_class];
  if (cursor.reusable_mask == 0 && !refill_cursor(cursor, size_class)) [[unlikely]] {
    return {};
  }
  const Slot slot{cursor.span,
                  cursor.group_start + static_cast<size_t>(std::countr_zero(cursor.reusable_mask))};
  cursor.reusable_mask &= cursor.reusable_mask - 1;
  WHOFREED_ASSERT(slot.span->is_claimed != 0 && slot.span->size_class == size_class);
  WHOFREED_ASSERT(slot.index < slot.span->slot_count);
  WHOFREED_ASSERT(slot.get_state() == state::kUnused || slot.get_state() >= state::kFreed);
  const uintptr_t start = slot.get_start();
  AllocationMetadata& metadata = slot.get_metadata();
  // Prefetch the slots that `cursor` reaches next: they left the CPU cache while quarantined.
  constexpr size_t kPrefetchDistance = 6;
  const uintptr_t prefetch_address = start + (kPrefetchDistance * slot.span->slot_size);
  __builtin_prefetch(reinterpret_cast<void*>(prefetch_address), 1);
  __builtin_prefetch(
      reinterpret_cast<void*>(prefetch_address + std::min<size_t>(slot.span->slot_size - 1, 64)), 1);
  __builtin_prefetch(&metadata + (2 * kPrefetchDistance), 1);
  if (slot.get_state() == state::kUnused) {
    canaries::write_last_word(slot.get_end());
  } else if (poisoning::has_checksum_mismatch(metadata, start, metadata.requested_size)) [[unlikely]] {
    report_checksum_mismatch(metadata, start);
    canaries::write_last_word(slot.get_end());
  }
  slot.set_state(state::kBusy);
  arch::order_stores();
  return slot;
}

// `start` is slot.get_start(), which the compiler cannot reuse across the stores to the block.
[[gnu::always_inline]] inline void finish_allocation(Slot slot, uintptr_t start, size_t bytes,
                                                     protocol::CallSiteInfo allocation_site) {
  WHOFREED_ASSERT(bytes + kCanaryBytes <= slot.span->slot_size);
  slot.get_metadata() = {.allocation_site = allocation_site,
                         .free_site = {},
                         .checksum = 0,
                         .requested_size = static_cast<uint16_t>(bytes),
                         .is_recovered = 0,
                         .context = 0};
  canaries::write_after_block(start + bytes, start + slot.span->slot_size);
  slot.set_state(state::kLive);
}

// Call immediately after find_live_slot, so that a racing second free is detected.
inline void lock_slot(Slot slot) {
  slot.set_state(state::kBusy);
  __builtin_prefetch(&slot.get_metadata().requested_size, 1);
}

void handle_damaged_slot(Slot slot);

// Call before a locked slot is freed or resized.
[[gnu::always_inline]] inline void check_canaries(Slot slot) {
  if (!canaries::is_slot_intact(slot)) [[unlikely]] {
    handle_damaged_slot(slot);
  }
}

inline void count_freed_bytes(ThreadCache& cache, size_t bytes) {
  constexpr size_t kFlushThresholdBytes = 64 * kKiB;
  cache.freed_bytes += bytes;
  if (cache.freed_bytes >= kFlushThresholdBytes) [[unlikely]] {
    spans::add_freed_bytes(cache.freed_bytes);
    cache.freed_bytes = 0;
  }
}

// Starts the quarantine of a freed slot. `flags` is 0 or state::kUntagged.
[[gnu::always_inline]] inline void quarantine_slot(Slot slot, uint8_t flags) {
  slot.set_state(state::kFreed | flags | (spans::epoch.load(std::memory_order_relaxed) & state::kEpochMask));
  if (std::atomic_ref(slot.span->is_claimed).load(std::memory_order_relaxed) == 0) [[unlikely]] {
    spans::enqueue_span(*slot.span);
  }
}

// Verifies the canaries of all live slots and the checksums of all freed ones. Returns false as
// canaries::verify_slot does.
[[nodiscard]] bool verify_all_slots();

}  // namespace whofreed::agent::heap::slots
