#include "agent/heap/end_guards.h"

#include "agent/base/pages.h"
#include "agent/heap/canaries.h"
#include "agent/heap/guarded_pool_allocator.h"
#include "agent/heap/page_slots.h"

namespace whofreed::agent::heap::end_guards {

using protocol::EndGuard;

bool contains(const protocol::PageRecord& record, uintptr_t address) {
  const EndGuard guard = page_slots::get_end_guard(record);
  return address - page_slots::get_mapped_range(record).end() < kPageSize &&
         (guard == EndGuard::kNone ? record.uses_mprotect != 0 : guard != EndGuard::kRemoved);
}

void remove_guard(protocol::PageRecord& record) {
  const uintptr_t page = page_slots::get_mapped_range(record).end();
  EndGuard guard = page_slots::get_end_guard(record);
  if (guard == EndGuard::kRemoving || guard == EndGuard::kRemoved ||
      !std::atomic_ref(record.end_guard).compare_exchange_strong(guard, EndGuard::kRemoving))
    return;
  const bool is_accessible = page_slots::is_large_block(record)
                                 ? map_fixed(page, kPageSize)
                                 : guarded_pool_allocator::unprotect_end_page(record, guard);
  if (is_accessible) canaries::extend_redzone(record);
  std::atomic_ref(record.end_guard).store(is_accessible ? EndGuard::kRemoved : EndGuard::kNone);
}

void prepare_kernel_access(uintptr_t address, size_t max_bytes) {
  protocol::PageRecord* record = page_slots::find_record(address);
  if (record == nullptr || page_slots::get_state(*record) != protocol::PageState::kLive) return;
  const uintptr_t guard_address = page_slots::get_mapped_range(*record).end();
  if (max_bytes > guard_address - std::min(address, guard_address) && contains(*record, guard_address))
    remove_guard(*record);
}

}  // namespace whofreed::agent::heap::end_guards
