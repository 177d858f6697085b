#include "agent/heap/page_attributes.h"

#include <algorithm>
#include <cstring>

#include "agent/base/pages.h"
#include "agent/heap/page_release.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/slot.h"
#include "arch/safe_load.h"

namespace whofreed::agent::heap::page_attributes {
namespace {

// The whole pages that the program changes.
struct PageChange {
  uintptr_t start;
  uintptr_t end;
  Effect effect;

  void mark_block(protocol::AllocationMetadata& metadata, uintptr_t block_start, size_t bytes) const {
    const bool covers_canary = start < block_start || end > block_start + bytes;
    metadata.page_changes |=
        protocol::page_change::kAttributes |
        (effect == Effect::kAccess && covers_canary ? protocol::page_change::kCanaries : 0);
  }

  // Returns the next page to visit, or 0 if `page` is outside the heap.
  [[nodiscard]] uintptr_t mark_page(uintptr_t page) const {
    if (protocol::PageRecord* record = page_slots::find_record(page)) {
      if (page_slots::get_state(*record) == protocol::PageState::kLive)
        mark_block(record->metadata, record->start, record->size);
      return page_slots::get_slot_range(*record).end();
    }
    protocol::Span* span = spans::find_span(page);
    if (span == nullptr) return 0;
    const slots::Slot slot = slots::find_slot(page);
    if (slot.span != nullptr && slot.get_end() >= page + kPageSize &&
        slot.get_state() == slots::state::kLive) {
      mark_block(slot.get_metadata(), slot.get_start(), slot.get_metadata().requested_size);
    } else if (effect == Effect::kAccess) {
      // A page that several slots share keeps its attributes, as it would with glibc.
      span->has_changed_shared_page = 1;
    }
    return page + kPageSize;
  }
};

}  // namespace

void mark_blocks(arch::Range range, Effect effect) {
  const PageChange change{range.start & ~(kPageSize - 1), round_up(range.end(), kPageSize), effect};
  for (uintptr_t page = change.start; page != 0 && page < range.end();) page = change.mark_page(page);
}

void mark_advised_blocks(arch::Range range, int advice) {
  constexpr int kMadvCold = 20;  // followed by MADV_PAGEOUT, MADV_POPULATE_READ and MADV_POPULATE_WRITE
  constexpr int kMadvPopulateWrite = 23;
  // These affect only speed.
  if (advice == MADV_WILLNEED || advice == MADV_HUGEPAGE ||
      (advice >= kMadvCold && advice <= kMadvPopulateWrite))
    return;
  constexpr std::array kFlagAdvice{MADV_NORMAL,     MADV_RANDOM,    MADV_SEQUENTIAL,
                                   MADV_DOFORK,     MADV_MERGEABLE, MADV_UNMERGEABLE,
                                   MADV_NOHUGEPAGE, MADV_DONTDUMP,  MADV_DODUMP};
  mark_blocks(range, std::ranges::contains(kFlagAdvice, advice) ? Effect::kFlagsOnly : Effect::kAccess);
}

void reset_pages(arch::Range range) {
  if (!page_release::is_release_allowed()) return;
  const uintptr_t start = round_up(range.start, kPageSize);
  const uintptr_t end = range.end() & ~(kPageSize - 1);
  const uintptr_t copy = start < end ? map_anonymous(end - start) : 0;
  if (copy == 0) return;
  // The pages may be unmapped, or beyond the end of a file.
  arch::invoke_system_call(SYS_mprotect, start, end - start, PROT_READ);
  for (size_t offset = 0; offset < end - start; offset += kWordSize)
    *reinterpret_cast<uint64_t*>(copy + offset) = arch::safe_load(start + offset);
  // Unlike moved pages, a new mapping merges with its neighbors.
  page_release::discard_range({start, end - start});
  if (arch::invoke_system_call(SYS_mmap, start, end - start, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) < 0)
    set_accessible(start, end - start, true);
  std::memcpy(reinterpret_cast<void*>(start), reinterpret_cast<void*>(copy), end - start);
  unmap_pages(copy, end - start);
}

}  // namespace whofreed::agent::heap::page_attributes
