#include "agent/heap/recovery.h"

#include "agent/base/signals.h"
#include "agent/heap/guarded_pool_allocator.h"
#include "agent/heap/large_mmap_allocator.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/poisoning.h"
#include "agent/heap/slot.h"
#include "arch/safe_load.h"
#include "arch/signal_frame.h"

namespace whofreed::agent::heap::recovery {
namespace {

using protocol::PageRecord;
using protocol::PageState;
using protocol::PointerTag;
using protocol::Range;

bool is_freed_state(PageState state) {
  return state == PageState::kPoisoned || state == PageState::kProtected || state == PageState::kDecommitted;
}

size_t count_remaining_bytes(uintptr_t address, Range block) {
  return block.contains(address) ? block.end() - address : 0;
}

size_t restore_pages(PageRecord& record, uintptr_t address) {
  const PageState previous_state = page_slots::get_state(record);
  if (!is_freed_state(previous_state) || !page_slots::try_lock_record(record, previous_state)) return 0;
  if (previous_state != PageState::kPoisoned) {
    const bool is_restored =
        previous_state == PageState::kProtected &&
        (page_slots::is_large_block(record) ? large_mmap_allocator::restore_block(record)
                                            : guarded_pool_allocator::restore_block(record));
    if (!is_restored) terminate_with_signal(SIGABRT);
  } else if (record.metadata.is_recovered == 0) {
    poisoning::unpoison_block(record.metadata, record.start, record.size);
  }
  record.metadata.is_recovered = 1;
  page_slots::set_state(record, PageState::kPoisoned);
  return count_remaining_bytes(address, {record.start, record.size});
}

}  // namespace

bool is_freed_address(uintptr_t address) {
  if (const slots::Slot slot = slots::find_slot(address); slot.span != nullptr) {
    return protocol::slot_state::is_freed(slot.get_state()) &&
           address - slot.get_start() < slot.get_metadata().requested_size;
  }
  const PageRecord* record = page_slots::find_record(address);
  return record != nullptr && is_freed_state(page_slots::get_state(*record)) &&
         address - record->start < record->size;
}

bool is_freed_and_accessible(uintptr_t address) {
  const PageRecord* record = page_slots::find_record(address);
  return is_freed_address(address) &&
         (record == nullptr || page_slots::get_state(*record) == PageState::kPoisoned);
}

size_t restore_block(uintptr_t address) {
  if (PageRecord* record = page_slots::find_record(address)) return restore_pages(*record, address);
  const slots::Slot slot = slots::find_slot(address);
  if (slot.span == nullptr || slot.get_state() <= protocol::slot_state::kLive) return 0;
  poisoning::unpoison_block(slot.get_metadata(), slot.get_start(), slot.get_metadata().requested_size);
  return count_remaining_bytes(address, {slot.get_start(), slot.get_metadata().requested_size});
}

void strip_tag_from_context(ucontext_t& context, uint64_t word) {
  constexpr size_t kStackScanBytes = 2 * kKiB;
  const PointerTag tag = PointerTag::from_word(word);
  if (!tag.is_valid()) return;
  for (unsigned i = 0; i < arch::kGeneralRegisterCount; ++i) {
    uint64_t& value = arch::get_saved_register(context, i);
    // Pointer arithmetic may have moved `word` outside every mapped range, where poisoning::strip_tag would
    // skip it.
    if (value == word) value = PointerTag::strip_tag(value);
    poisoning::strip_tag({&value, 1}, tag);
  }
  poisoning::strip_tag(arch::get_saved_vector_words(context), tag);
  const uintptr_t sp = arch::get_saved_register(context, arch::kStackPointer) & ~(kWordSize - 1);
  for (uintptr_t stack_address = sp - arch::kStackRedZoneBytes; stack_address < sp + kStackScanBytes;
       stack_address += kWordSize) {
    if (PointerTag::from_word(arch::safe_load(stack_address)) == tag)
      poisoning::strip_tag({reinterpret_cast<uint64_t*>(stack_address), 1}, tag);
  }
}

}  // namespace whofreed::agent::heap::recovery
