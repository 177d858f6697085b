#include "agent/heap/canaries.h"

#include "agent/base/pages.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/sampler.h"
#include "agent/heap/unsupervised_error.h"
#include "agent/thread/supervisor_client.h"
#include "protocol/poison_encoding.h"

namespace whofreed::agent::heap::canaries {
namespace {

using protocol::PageRecord;
using protocol::Range;
using slots::Slot;

struct Redzone {
  Range range;
  Canary canary;

  [[nodiscard]] bool is_intact() const {
    uint64_t difference = 0;
    uintptr_t address = range.start;
    for (; address + kWordSize <= range.end(); address += kWordSize)
      difference |= compare_word(canary, address);
    for (; address < range.end(); ++address)
      difference |= arch::safe_load<uint8_t>(address) ^ canary.get_byte(address);
    return difference == 0;
  }

  void write() const {
    uintptr_t address = range.start;
    for (; address + kWordSize <= range.end(); address += kWordSize) write_word(canary, address);
    for (; address < range.end(); ++address) *reinterpret_cast<uint8_t*>(address) = canary.get_byte(address);
  }
};

Canary get_trailing_canary(const PageRecord& record) {
  return Canary(page_slots::get_slot_range(record).end());
}

Redzone get_leading_redzone(const PageRecord& record) {
  return {record.get_leading_redzone(page_slots::get_slot_base(record)), Canary(record.start)};
}

Redzone get_trailing_redzone(const PageRecord& record) {
  return {record.get_trailing_redzone(page_slots::get_slot_base(record)), get_trailing_canary(record)};
}

bool are_redzones_intact(const PageRecord& record) {
  return get_leading_redzone(record).is_intact() && get_trailing_redzone(record).is_intact();
}

bool is_last_word_intact(uintptr_t slot_end) {
  return compare_word(Canary(slot_end), slot_end - kWordSize) == 0;
}

bool has_canaries(const protocol::AllocationMetadata& metadata) {
  return (metadata.page_changes & protocol::page_change::kCanaries) == 0;
}

// Returns false if the program, or the free of the previous block, may have replaced the page of the word
// before `slot`.
bool has_leading_canary(Slot slot) {
  const Slot previous_slot = slots::find_slot(slot.get_start() - 1);
  if (previous_slot.span == nullptr) return true;
  const uint8_t previous_state = previous_slot.get_state();
  if (previous_state == slots::state::kBusy) return previous_slot.get_metadata().page_changes == 0;
  return previous_state != slots::state::kLive || has_canaries(previous_slot.get_metadata());
}

// Returns whether `redzone`, which follows a block of `bytes`, is damaged where glibc would have the next
// chunk.
bool is_next_chunk_damaged(Redzone redzone, size_t bytes) {
  constexpr size_t kMinUsableBytes = 24;
  const size_t usable_bytes =
      std::max(kMinUsableBytes, round_up(bytes + kWordSize, protocol::kBlockAlignment) - kWordSize);
  const size_t padding_bytes = std::min(usable_bytes - bytes, redzone.range.size);
  redzone.range = {redzone.range.start + padding_bytes, redzone.range.size - padding_bytes};
  return !redzone.is_intact();
}

Redzone get_slot_redzone(Slot slot) {
  const uintptr_t block_end = slot.get_start() + slot.get_metadata().requested_size;
  return {{block_end, std::min(protocol::kSlotCanaryBytes, slot.get_end() - block_end)},
          Canary(slot.get_end())};
}

bool is_slot_damaged(Slot slot) {
  return !get_slot_redzone(slot).is_intact() || !is_last_word_intact(slot.get_end()) ||
         (!is_last_word_intact(slot.get_start()) && has_leading_canary(slot));
}

// Repairs the run of damaged slots around `slot`, so that one overflow is reported once.
void repair_slots(Slot slot) {
  while (slot.index != 0 && !is_last_word_intact(slot.get_start())) --slot.index;
  write_last_word(slot.get_start());
  for (bool is_next_damaged = true; is_next_damaged && slot.index < slot.span->slot_count; ++slot.index) {
    if (slot.get_state() == slots::state::kUnused) break;
    is_next_damaged = !is_last_word_intact(slot.get_end());
    write_last_word(slot.get_end());
    if (slot.get_state() == slots::state::kLive) {
      write_after_block(slot.get_start() + slot.get_metadata().requested_size, slot.get_end());
    } else {
      slot.get_metadata().is_recovered = 1;
    }
  }
}

// `has_damaged_chunk_header` tells whether glibc would have found its own metadata corrupt.
protocol::Action report_mismatch(const protocol::AllocationMetadata& metadata, uintptr_t start,
                                 bool has_damaged_chunk_header) {
  Sampler::add_suspect_site(metadata.allocation_site);
  const protocol::Reply reply =
      supervisor_client::send_request(protocol::MessageType::kCanaryMismatch, start);
  if (!reply.is_recorded && reply.action != protocol::Action::kDismiss && has_damaged_chunk_header)
    abort_unsupervised("a write outside a heap block");
  return reply.action;
}

}  // namespace

void write_redzones(const PageRecord& record) {
  get_leading_redzone(record).write();
  get_trailing_redzone(record).write();
}

void extend_redzone(const PageRecord& record) {
  Redzone{{page_slots::get_mapped_range(record).end(), protocol::kRedzoneBytes}, get_trailing_canary(record)}
      .write();
}

void erase_redzone(const PageRecord& record) {
  const Range range = get_trailing_redzone(record).range;
  std::memset(reinterpret_cast<void*>(range.start), 0, range.size);
}

bool verify_slot(Slot slot) {
  // A concurrent resize rewrites the canary, so the damage must be seen twice.
  for (int i = 0; i < 2; ++i) {
    if (!has_canaries(slot.get_metadata()) || !is_slot_damaged(slot) ||
        slot.get_state() != slots::state::kLive)
      return true;
  }
  const protocol::Action action =
      report_mismatch(slot.get_metadata(), slot.get_start(),
                      !is_last_word_intact(slot.get_start()) || !is_last_word_intact(slot.get_end()) ||
                          is_next_chunk_damaged(get_slot_redzone(slot), slot.get_metadata().requested_size));
  if (action == protocol::Action::kTerminate) return false;
  if (action != protocol::Action::kDismiss) repair_slots(slot);
  return true;
}

bool verify_redzones(PageRecord& record) {
  for (int i = 0; i < 2; ++i) {
    if (!has_canaries(record.metadata) || are_redzones_intact(record) ||
        page_slots::get_state(record) != protocol::PageState::kLive)
      return true;
  }
  const protocol::Action action =
      report_mismatch(record.metadata, record.start,
                      !get_leading_redzone(record).is_intact() ||
                          is_next_chunk_damaged(get_trailing_redzone(record), record.size));
  if (action == protocol::Action::kTerminate) return false;
  if (action != protocol::Action::kDismiss && !record.has_refcount_watchpoint) write_redzones(record);
  return true;
}

}  // namespace whofreed::agent::heap::canaries
