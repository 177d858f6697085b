// A slot of a span, and how an address maps to it.
#pragma once

#include <atomic>
#include <cstdint>

#include "agent/heap/spans.h"

namespace whofreed::agent::heap::slots {

using protocol::AllocationMetadata;
using protocol::Span;
namespace state = protocol::slot_state;

struct Slot {
  Span* span = nullptr;
  size_t index = 0;

  [[nodiscard]] uintptr_t get_start() const { return span->start + (index * span->slot_size); }
  [[nodiscard]] uintptr_t get_end() const { return get_start() + span->slot_size; }
  [[nodiscard]] AllocationMetadata& get_metadata() const { return spans::get_metadata_array(*span)[index]; }
  [[nodiscard]] uint8_t get_state() const {
    return std::atomic_ref(spans::get_states(*span)[index]).load(std::memory_order_acquire);
  }
  void set_state(uint8_t slot_state) const {
    std::atomic_ref(spans::get_states(*span)[index]).store(slot_state, std::memory_order_release);
  }
};

// Returns the slot that contains `address`. Its `span` is null if there is none.
inline Slot find_slot(uintptr_t address) {
  Span* span = spans::find_span(address);
  if (span == nullptr) return {};
  const size_t index = ((address - span->start) * span->reciprocal) >> Span::kReciprocalBits;
  return index < span->slot_count ? Slot{span, index} : Slot{};
}

inline Slot find_live_slot(uintptr_t address) {
  const Slot slot = find_slot(address);
  return slot.span != nullptr && slot.get_start() == address && slot.get_state() == state::kLive ? slot
                                                                                                 : Slot{};
}

}  // namespace whofreed::agent::heap::slots
