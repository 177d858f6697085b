// A per-thread cache from return address to frame id and unwind rule, consulted before the stack depot.
#pragma once

#include <array>
#include <cstdint>

#include "agent/stacks/modules.h"
#include "agent/stacks/return_addresses.h"
#include "arch/address_space.h"
#include "arch/unwind_rule.h"

namespace whofreed::agent::stacks {

using arch::UnwindRule;

class UnwindRuleCache {
 public:
  struct Entry {
    uintptr_t return_address;
    protocol::DepotId frame_id;
    UnwindRule rule;
  };

  void invalidate_if_stale() {
    const uint32_t current_generation = modules::generation.load(std::memory_order_relaxed);
    if (current_generation == generation_) [[likely]] {
      return;
    }
    for (Entry& entry : entries_) entry.return_address = 0;
    generation_ = current_generation;
  }

  const Entry& find_or_load_entry(uintptr_t return_address) {
    Entry& entry = entries_[get_index(return_address)];
    if (entry.return_address != return_address) [[unlikely]] {
      return handle_miss(entry, return_address);
    }
    return entry;
  }

 private:
  static constexpr size_t kEntryCount = 4096;

  // Needs no hash: the low bits of return addresses are evenly distributed.
  static size_t get_index(uintptr_t return_address) {
    return (return_address / arch::kInstructionAlignment) % kEntryCount;
  }

  // An evicted entry moves to `alternate_entry`, so that two hot return addresses can share one index.
  [[gnu::noinline]] const Entry& handle_miss(Entry& entry, uintptr_t return_address) {
    Entry& alternate_entry = entries_[get_index(return_address) ^ 1];
    if (alternate_entry.return_address == return_address) return alternate_entry;
    if (entry.return_address != 0) alternate_entry = entry;
    const depot::RecordHandle handle = intern_return_address(return_address);
    entry = {return_address, handle.id, UnwindRule(handle.payload)};
    return entry;
  }

  uint32_t generation_;
  alignas(64) std::array<Entry, kEntryCount> entries_;
};

}  // namespace whofreed::agent::stacks
