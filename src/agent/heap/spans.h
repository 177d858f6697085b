// Spans of equal-sized slots, and the quarantine that determines when a freed slot may be reused.
//
// The quarantine has no per-block list. `epoch` advances with the number of bytes freed, each freed slot
// stores the epoch of its free, and a span with freed slots stays in its size class's queue until they
// expire.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "agent/base/process.h"
#include "protocol/blocks.h"

namespace whofreed::agent::heap::spans {

using protocol::Span;

// A span's state array is padded with kLive entries to a multiple of this size.
inline constexpr size_t kSlotsPerGroup = 64;

extern constinit std::atomic<uint32_t> epoch;
// The minimum number of epochs for which a freed slot is quarantined.
inline constexpr int8_t kSlotQuarantineEpochs = 5;

inline Span* find_span(uintptr_t address) {
  const size_t offset = address - process.address_map.get_slots_address();
  if (process.state_header == nullptr ||
      offset >= std::atomic_ref(process.state_header->used_slot_bytes).load(std::memory_order_acquire)) {
    return nullptr;
  }
  Span* span =
      reinterpret_cast<Span*>(process.address_map.get_spans_address()) + (offset / protocol::kSpanUnitBytes);
  return span - span->unit_index;
}

inline uint8_t* get_states(const Span& span) { return reinterpret_cast<uint8_t*>(span.states_address); }
inline protocol::AllocationMetadata* get_metadata_array(const Span& span) {
  return reinterpret_cast<protocol::AllocationMetadata*>(span.metadata_address);
}

// Returns one bit per slot of the group at `first_slot`, set if the slot is unused or its quarantine has
// expired.
uint64_t get_reusable_mask(const Span& span, size_t first_slot);

// Returns a span that the calling thread owns until release_span, or null if out of memory.
Span* acquire_span(size_t size_class);
void release_span(Span& span);

// Call after freeing a slot in a span that is neither queued nor owned by a thread.
void enqueue_span(Span& span);
void add_freed_bytes(size_t bytes);

// Releases up to `bytes` of expired spans to the kernel. Returns whether it released any.
bool release_to_os(size_t bytes);

// Returns one entry per unit. Only the first unit of a span that is in use has slots. Hold LockId::kSpans
// while reading them.
inline std::span<Span> get_all_spans() {
  return {reinterpret_cast<Span*>(process.address_map.get_spans_address()),
          process.state_header->used_slot_bytes / protocol::kSpanUnitBytes};
}

// Reports each freed slot that has a checksum mismatch.
void verify_checksums(const Span& span);

}  // namespace whofreed::agent::heap::spans
