#include "agent/heap/page_slots.h"

#include <atomic>

#include "agent/base/region.h"
#include "agent/heap/block_metadata.h"
#include "agent/heap/canaries.h"
#include "agent/heap/poisoning.h"
#include "debug/invariant.h"

namespace whofreed::agent::heap::page_slots {
namespace {

using protocol::kPageStrides;

constinit std::array<Region, protocol::kPageClassCount> record_regions{};

PageRecord* get_records(size_t page_class) {
  return reinterpret_cast<PageRecord*>(process.address_map.get_page_records_address(page_class));
}

uint32_t get_used_slot_count(size_t page_class) {
  return std::atomic_ref(process.state_header->page_record_counts[page_class])
      .load(std::memory_order_acquire);
}

void verify_checksum(PageRecord& record) {
  if (poisoning::has_checksum_mismatch(record.metadata, record.start, record.size))
    report_checksum_mismatch(record.metadata, record.start);
}

}  // namespace

PageRecord* find_record(uintptr_t address) {
  if (process.state_header == nullptr || !process.address_map.is_in_page_windows(address)) return nullptr;
  const size_t page_class = process.address_map.get_page_class(address);
  const size_t index = process.address_map.get_page_slot_index(address);
  return index < get_used_slot_count(page_class) ? get_records(page_class) + index : nullptr;
}

std::span<PageRecord> get_used_records(size_t page_class) {
  return {get_records(page_class), get_used_slot_count(page_class)};
}

size_t get_page_class(const PageRecord& record) {
  return (reinterpret_cast<uintptr_t>(&record) - process.address_map.get_page_records_address(0)) /
         protocol::kGiB;
}

uintptr_t get_slot_base(const PageRecord& record) {
  const size_t page_class = get_page_class(record);
  return process.address_map.get_pages_address(page_class) +
         ((&record - get_records(page_class)) * kPageStrides[page_class]);
}

PageRecord* create_slot(size_t page_class) {
  const size_t index = get_used_slot_count(page_class);
  if (index == protocol::get_page_class_capacity(page_class) ||
      !record_regions[page_class].ensure_mapped(process.address_map.get_page_records_address(page_class),
                                                (index + 1) * sizeof(PageRecord), protocol::kGiB)) {
    return nullptr;
  }
  PageRecord* record = get_records(page_class) + index;
  mapped_ranges::add_range({get_slot_base(*record), kPageStrides[page_class]});
  std::atomic_ref(process.state_header->page_record_counts[page_class])
      .store(index + 1, std::memory_order_release);
  return record;
}

void assign_block_range(PageRecord& record, size_t bytes, size_t alignment, Placement placement) {
  const arch::Range pages = get_mapped_range(record);
  WHOFREED_ASSERT(compute_required_bytes(bytes, alignment) <= pages.size);
  if (placement == Placement::kAtStart) {
    record.start = pages.start;
  } else if (placement == Placement::kAtEnd) {
    record.start = (pages.end() - std::max<size_t>(bytes, 1)) & ~(alignment - 1);
  } else {
    const size_t max_offset =
        std::min(pages.size - compute_required_bytes(bytes, alignment), kPageSize - (2 * kRedzoneBytes));
    const size_t record_number = reinterpret_cast<uintptr_t>(&record) / sizeof record;
    const size_t offset =
        alignment <= kRedzoneBytes ? (record_number % ((max_offset / kRedzoneBytes) + 1)) * kRedzoneBytes : 0;
    record.start = round_up(pages.start + kRedzoneBytes + offset, alignment);
  }
  record.size = bytes;
  record.is_page_aligned = alignment >= kPageSize;
  record.contents_lost = false;
}

PageState lock_freed_record(PageRecord& record) {
  PageState state = get_state(record);
  for (; state == PageState::kLocked || !try_lock_record(record, state); state = get_state(record)) {
    arch::invoke_system_call(SYS_sched_yield);
  }
  WHOFREED_ASSERT(state != PageState::kLive);
  if (state == PageState::kPoisoned) verify_checksum(record);
  return state;
}

void poison_block(PageRecord& record, bool tags_all_words) {
  WHOFREED_ASSERT(get_state(record) == PageState::kLocked);
  // The program may have protected the pages of a page-aligned block by a direct system call.
  if (record.metadata.page_changes != 0 || record.start % protocol::kBlockAlignment != 0 ||
      !process.is_supervised ||
      (record.is_page_aligned && !set_accessible(get_slot_base(record), get_mapped_bytes(record), true))) {
    record.metadata.is_recovered = 1;
  } else if (tags_all_words || process.settings.poisons_at_once != 0) {
    poisoning::poison_freed_block(record.metadata, record.start, record.size);
  } else {
    poisoning::poison_freed_head(record.metadata, record.start, record.size);
  }
}

void finish_tagging(PageRecord& record) {
  if (!try_lock_record(record, PageState::kPoisoned)) return;
  // A mismatch is reported when the slot is reused.
  std::ignore = poisoning::tag_remaining_words(record.metadata, record.start, record.size);
  set_state(record, PageState::kPoisoned);
}

bool verify_all_blocks() {
  bool can_continue = true;
  for_each_record([&](PageRecord& record) {
    if (can_continue && get_state(record) == PageState::kLive)
      can_continue = canaries::verify_redzones(record);
  });
  for_each_record([&](PageRecord& record) {
    if (!can_continue || get_state(record) != PageState::kPoisoned ||
        !try_lock_record(record, PageState::kPoisoned))
      return;
    verify_checksum(record);
    set_state(record, PageState::kPoisoned);
  });
  return can_continue;
}

}  // namespace whofreed::agent::heap::page_slots
