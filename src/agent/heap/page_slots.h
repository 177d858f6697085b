// Address ranges for blocks that have their own pages: one slot, with a PageRecord, per stride of each page
// class's address window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "agent/base/process.h"
#include "protocol/blocks.h"

namespace whofreed::agent::heap::page_slots {

using protocol::kFirstLargeClass;
using protocol::kRedzoneBytes;
using protocol::PageRecord;
using protocol::PageState;

constexpr size_t compute_required_bytes(size_t bytes, size_t alignment) {
  return std::max(kRedzoneBytes, alignment) + bytes + kRedzoneBytes;
}

// Returns the record of the slot that contains `address`, or null.
PageRecord* find_record(uintptr_t address);

size_t get_page_class(const PageRecord& record);
uintptr_t get_slot_base(const PageRecord& record);
inline size_t get_mapped_bytes(const PageRecord& record) { return size_t{record.page_count} * kPageSize; }
inline bool is_large_block(const PageRecord& record) { return get_page_class(record) >= kFirstLargeClass; }

// The pages that the block and its redzones may occupy, without the end guard.
inline arch::Range get_mapped_range(const PageRecord& record) {
  return {get_slot_base(record), get_mapped_bytes(record)};
}
inline arch::Range get_slot_range(const PageRecord& record) {
  return {get_slot_base(record), protocol::kPageStrides[get_page_class(record)]};
}

std::span<PageRecord> get_used_records(size_t page_class);

template <class Visitor>
void for_each_record(Visitor visitor) {
  for (size_t page_class = 0; page_class < protocol::kPageClassCount; ++page_class) {
    for (PageRecord& record : get_used_records(page_class)) visitor(record);
  }
}

// Returns the next never-used slot of `page_class`, without mapping its pages, or null on failure. The caller
// must hold the lock of that class.
PageRecord* create_slot(size_t page_class);

enum class Placement : uint8_t {
  kStaggered,  // the offset varies between slots, so that blocks do not map to the same cache sets
  kAtStart,
  kAtEnd,
};

// Sets `record.start` and `record.size`.
void assign_block_range(PageRecord& record, size_t bytes, size_t alignment, Placement placement);

inline protocol::EndGuard get_end_guard(const PageRecord& record) {
  return std::atomic_ref(record.end_guard).load(std::memory_order_acquire);
}

inline PageState get_state(const PageRecord& record) {
  return std::atomic_ref(record.state).load(std::memory_order_acquire);
}
inline void set_state(PageRecord& record, PageState state) {
  std::atomic_ref(record.state).store(state, std::memory_order_release);
}

// Atomically changes the state from `expected_state` to kLocked. On success, the caller must set the next
// state.
inline bool try_lock_record(PageRecord& record, PageState expected_state) {
  return std::atomic_ref(record.state)
      .compare_exchange_strong(expected_state, PageState::kLocked, std::memory_order_acq_rel);
}

// Locks a freed block's record, waiting for any recovery in progress, and reports a checksum mismatch.
// Returns the previous state.
PageState lock_freed_record(PageRecord& record);

// Stores the checksum of a freed block, and tags the pointers in its head or, with `tags_all_words`, all of
// them.
void poison_block(PageRecord& record, bool tags_all_words);

// Tags the remaining pointers of `record` if it is still poisoned.
void finish_tagging(PageRecord& record);

// Verifies the redzones of all live blocks and the checksums of all poisoned ones. Returns false as
// canaries::verify_redzones does.
[[nodiscard]] bool verify_all_blocks();

}  // namespace whofreed::agent::heap::page_slots
