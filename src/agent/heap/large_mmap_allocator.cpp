#include "agent/heap/large_mmap_allocator.h"

#include <atomic>

#include "agent/base/lock.h"
#include "agent/base/pages.h"
#include "agent/base/queue.h"
#include "agent/heap/memory_usage.h"
#include "agent/heap/page_release.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/spans.h"
#include "debug/invariant.h"
#include "protocol/time_budget.h"

namespace whofreed::agent::heap::large_mmap_allocator {
namespace {

using namespace page_slots;
using protocol::EndGuard;
using protocol::kPageClassCount;
using protocol::kPageStrides;
using protocol::TimeBudget;

// glibc also unmaps larger blocks immediately on free.
constexpr size_t kMaxQuarantinedBlockBytes = 32 * kMiB;
// The quarantine may retain kBaseQuarantineBytes plus `peak_bytes` / kPeakBytesDivisor.
constexpr size_t kBaseQuarantineBytes = 24 * kMiB;
constexpr size_t kPeakBytesDivisor = 4;
// A freed block's pages are not reused until this many more bytes have been freed.
constexpr size_t kMinQuarantineAgeBytes = kMiB;
// The number of decommitted slots that a class accumulates before it reuses one. Accesses to them fault, and
// each costs one PageRecord but no pages.
constexpr size_t kMinDecommittedSlots = 4096;

struct PageClassState {
  IntrusiveQueue<PageRecord> quarantine;  // freed blocks that retain their pages
  IntrusiveQueue<PageRecord> decommitted;
  size_t evicted_count = 0;  // blocks evicted from `quarantine` by trim_quarantine
  // The latest freed block, if only its head is tagged. glibc would give it to the next allocation.
  std::atomic<PageRecord*> untagged_record = nullptr;
};

// Modified under LockId::kLargeAllocator, except for `protection_budget` and the atomic fields.
struct LargeAllocator {
  std::array<PageClassState, kPageClassCount> page_classes{};
  uint64_t total_freed_bytes = 0;
  size_t quarantined_bytes = 0;
  size_t live_bytes = 0;
  size_t peak_bytes = 0;
  size_t live_block_count = 0;
  // Bytes that the program allocated in a class after an eviction from that class. Raises the quarantine
  // limit, because such demand is likely to recur.
  size_t reacquired_bytes = 0;
  TimeBudget protection_budget{{.divisor = 100, .burst_ns = 20'000'000}};
};
constinit LargeAllocator allocator;

// Large blocks get half of the shield's memory limit.
size_t get_shield_bytes() { return process.settings.shield_megabytes * kMiB / 2; }

size_t get_max_quarantined_block_bytes() {
  return page_release::is_release_allowed() ? std::max(kMaxQuarantinedBlockBytes, get_shield_bytes())
                                            : SIZE_MAX;
}

// Each unmapped gap between live blocks splits a kernel mapping, and the program needs part of
// vm.max_map_count for itself.
bool can_add_mappings() { return 2 * allocator.live_block_count < process.settings.max_guard_mappings; }

bool should_protect_block(bool is_guard_candidate) {
  return process.is_supervised && process.settings.guard_method != protocol::GuardMethod::kOff &&
         can_add_mappings() &&
         (process.settings.exact != 0 || (is_guard_candidate && allocator.protection_budget.is_available()));
}

size_t get_large_page_class(size_t required_bytes) {
  return std::max(kFirstLargeClass, protocol::find_page_class(required_bytes));
}

// A block that may be quarantined maps its whole stride, so that any block of `page_class` can reuse its
// pages.
size_t compute_mapping_size(size_t page_class, size_t required_bytes, size_t end_guard_bytes) {
  return kPageStrides[page_class] <= get_max_quarantined_block_bytes()
             ? kPageStrides[page_class] - end_guard_bytes
             : round_up(required_bytes, kPageSize);
}

void decommit_slot(PageRecord& record, bool is_mapped) {
  WHOFREED_ASSERT(get_state(record) == PageState::kLocked && get_page_class(record) >= kFirstLargeClass);
  if (is_mapped) {
    if (can_add_mappings()) {
      page_release::unmap_range(get_mapped_range(record));
    } else {
      page_release::discard_range(get_mapped_range(record));
    }
  }
  if (std::exchange(record.end_guard, EndGuard::kNone) == EndGuard::kRemoved)
    unmap_pages(get_mapped_range(record).end(), kPageSize);
  record.contents_lost = true;
  set_state(record, PageState::kDecommitted);
  const Lock lock(LockId::kLargeAllocator);
  allocator.page_classes[get_page_class(record)].decommitted.push(record);
}

PageRecord* acquire_slot(size_t page_class) {
  const Lock lock(LockId::kLargeAllocator);
  IntrusiveQueue<PageRecord>& decommitted = allocator.page_classes[page_class].decommitted;
  PageRecord* record =
      decommitted.size() < kMinDecommittedSlots && can_add_mappings() ? create_slot(page_class) : nullptr;
  if (record == nullptr) record = decommitted.pop();
  return record != nullptr ? record : create_slot(page_class);
}

// Fails if the program has split the mapping of `source`, for example with madvise on part of it.
bool remap_pages(const PageRecord& source, const PageRecord& destination) {
  if (page_release::move_range(get_mapped_range(source), get_mapped_range(destination))) return true;
  // A failed mremap may already have unmapped `destination`.
  map_fixed(get_slot_base(destination), get_mapped_bytes(destination));
  return false;
}

PageRecord* pop_quarantined(IntrusiveQueue<PageRecord>& quarantine) {
  PageRecord* record = quarantine.pop();
  WHOFREED_ASSERT(allocator.quarantined_bytes >= get_mapped_bytes(*record));
  allocator.quarantined_bytes -= get_mapped_bytes(*record);
  return record;
}

PageRecord* pop_remap_source(size_t page_class) {
  const Lock lock(LockId::kLargeAllocator);
  PageClassState& class_state = allocator.page_classes[page_class];
  const PageRecord* head = class_state.quarantine.front();
  if (head != nullptr && allocator.total_freed_bytes - head->freed_bytes_at_free >=
                             std::max(kMinQuarantineAgeBytes, get_shield_bytes() / 2))
    return pop_quarantined(class_state.quarantine);
  if (class_state.evicted_count != 0) {
    --class_state.evicted_count;
    allocator.reacquired_bytes =
        std::min(allocator.peak_bytes, allocator.reacquired_bytes + kPageStrides[page_class]);
  }
  return nullptr;
}

size_t get_quarantine_limit() {
  if (get_shield_bytes() != 0) return get_shield_bytes();
  return kBaseQuarantineBytes + (allocator.peak_bytes / kPeakBytesDivisor) +
         std::min(allocator.reacquired_bytes, allocator.peak_bytes - allocator.live_bytes);
}

enum class RetentionPolicy : uint8_t { kUpToLimit, kNone };

PageRecord* pop_evictable(RetentionPolicy policy) {
  const Lock lock(LockId::kLargeAllocator);
  if (policy == RetentionPolicy::kUpToLimit && allocator.quarantined_bytes <= get_quarantine_limit())
    return nullptr;
  PageClassState* oldest_class = nullptr;
  for (PageClassState& class_state : allocator.page_classes) {
    const PageRecord* head = class_state.quarantine.front();
    if (head != nullptr &&
        (oldest_class == nullptr ||
         head->freed_bytes_at_free < oldest_class->quarantine.front()->freed_bytes_at_free))
      oldest_class = &class_state;
  }
  if (oldest_class == nullptr) return nullptr;
  ++oldest_class->evicted_count;
  return pop_quarantined(oldest_class->quarantine);
}

// Returns whether it evicted a block.
bool trim_quarantine(RetentionPolicy policy = RetentionPolicy::kUpToLimit) {
  if (!page_release::is_release_allowed()) return false;
  bool has_evicted = false;
  while (PageRecord* evictable = pop_evictable(policy)) {
    lock_freed_record(*evictable);
    decommit_slot(*evictable, true);
    has_evicted = true;
  }
  return has_evicted;
}

// Returns a locked record with zero-filled pages mapped, or null. If the address window of a class is full,
// uses the next class.
PageRecord* map_slot(size_t required_bytes, size_t end_guard_bytes) {
  for (size_t page_class = get_large_page_class(required_bytes + end_guard_bytes);
       page_class < kPageClassCount; ++page_class) {
    PageRecord* record = acquire_slot(page_class);
    if (record == nullptr) continue;
    // The previous block's pages may still be mapped because of the mapping limit.
    if (lock_freed_record(*record) != PageState::kUnused)
      unmap_pages(get_slot_base(*record), get_mapped_bytes(*record));
    record->page_count = compute_mapping_size(page_class, required_bytes, end_guard_bytes) / kPageSize;
    record->end_guard = end_guard_bytes != 0 ? EndGuard::kUnmapped : EndGuard::kNone;
    if (map_fixed(get_slot_base(*record), get_mapped_bytes(*record))) return record;
    // Without the agent, freed blocks would not count toward the program's memory limit: evict them and
    // retry.
    trim_quarantine(RetentionPolicy::kNone);
    if (map_fixed(get_slot_base(*record), get_mapped_bytes(*record))) return record;
    record->page_count = 0;
    record->size = 0;
    decommit_slot(*record, false);
    break;
  }
  return nullptr;
}

bool protect_block(PageRecord& record) {
  const TimeBudget::ScopedTimer timer(allocator.protection_budget, CLOCK_THREAD_CPUTIME_ID);
  return set_accessible(get_slot_base(record), get_mapped_bytes(record), false);
}

void account_allocation(const PageRecord& record) {
  memory_usage::add_mapped_bytes(static_cast<int64_t>(get_mapped_bytes(record)));
  size_t peak_growth = 0;
  {
    const Lock lock(LockId::kLargeAllocator);
    ++allocator.live_block_count;
    allocator.live_bytes += get_mapped_bytes(record);
    peak_growth = allocator.live_bytes - std::min(allocator.live_bytes, allocator.peak_bytes);
    allocator.peak_bytes += peak_growth;
  }
  if (peak_growth != 0) spans::release_to_os(peak_growth);
}

void account_deallocation(const PageRecord& record) {
  memory_usage::add_mapped_bytes(-static_cast<int64_t>(get_mapped_bytes(record)));
  const Lock lock(LockId::kLargeAllocator);
  WHOFREED_ASSERT(allocator.live_block_count != 0 && allocator.live_bytes >= get_mapped_bytes(record) &&
                  allocator.live_bytes <= allocator.peak_bytes);
  --allocator.live_block_count;
  allocator.live_bytes -= get_mapped_bytes(record);
}

// Ends the quarantine of `source`, and gives its pages or new ones to a new block.
AllocationResult replace_block(PageRecord& source, size_t required_bytes, size_t end_guard_bytes,
                               bool reuses_pages) {
  const bool is_protected = lock_freed_record(source) == PageState::kProtected;
  const bool must_stay = !page_release::is_release_allowed();
  // A device may still write to pages that glibc would have unmapped.
  const bool is_reusable = must_stay || (reuses_pages && !source.is_mapped_separately);
  const bool may_stay = must_stay || (!is_protected && !source.is_page_aligned && end_guard_bytes == 0);
  if (is_reusable && may_stay && get_mapped_bytes(source) >= required_bytes) {
    if (must_stay) set_accessible(get_slot_base(source), get_mapped_bytes(source), true);
    return {.record = &source, .is_zeroed = false};
  }
  if (!is_reusable) {
    decommit_slot(source, true);
    return {.record = map_slot(required_bytes, end_guard_bytes), .is_zeroed = true};
  }
  PageRecord* record = map_slot(required_bytes, end_guard_bytes);
  const TimeBudget::ScopedTimer timer(allocator.protection_budget, CLOCK_THREAD_CPUTIME_ID);
  const bool is_remapped = record != nullptr && remap_pages(source, *record);
  if (is_remapped) set_accessible(get_slot_base(*record), get_mapped_bytes(*record), true);
  decommit_slot(source, !is_remapped);
  return {.record = record, .is_zeroed = !is_remapped};
}

}  // namespace

AllocationResult allocate(size_t bytes, size_t alignment, AllocationOptions options) {
  if (bytes > protocol::kWindowBytes || alignment > protocol::kWindowBytes) return {};
  const size_t required_bytes = compute_required_bytes(bytes, alignment);
  const size_t end_guard_bytes = options.has_end_guard && can_add_mappings() ? kPageSize : 0;
  if (required_bytes + end_guard_bytes > protocol::kWindowBytes) return {};
  const size_t page_class = get_large_page_class(required_bytes + end_guard_bytes);
  if (PageRecord* untagged_record = allocator.page_classes[page_class].untagged_record.exchange(nullptr)) {
    // The lock keeps a forked child from inheriting a locked record.
    const Lock lock(LockId::kLargeAllocator);
    finish_tagging(*untagged_record);
  }
  PageRecord* source = pop_remap_source(page_class);
  const AllocationResult allocation =
      source != nullptr ? replace_block(*source, required_bytes, end_guard_bytes, options.reuses_pages)
                        : AllocationResult{map_slot(required_bytes, end_guard_bytes), true};
  if (allocation.record == nullptr) return {};
  assign_block_range(*allocation.record, bytes, alignment,
                     end_guard_bytes != 0 ? Placement::kAtEnd : Placement::kStaggered);
  account_allocation(*allocation.record);
  return allocation;
}

void deallocate(PageRecord& record, bool is_guard_candidate) {
  account_deallocation(record);
  if (kPageStrides[get_page_class(record)] > get_max_quarantined_block_bytes() ||
      (record.metadata.page_changes != 0 && page_release::is_release_allowed())) {
    decommit_slot(record, true);
    return;
  }
  const bool is_protected = should_protect_block(is_guard_candidate) && protect_block(record);
  if (!is_protected) poison_block(record, record.is_mapped_separately);
  set_state(record, is_protected ? PageState::kProtected : PageState::kPoisoned);
  if (!is_protected) allocator.page_classes[get_page_class(record)].untagged_record = &record;
  {
    const Lock lock(LockId::kLargeAllocator);
    record.freed_bytes_at_free = allocator.total_freed_bytes += get_mapped_bytes(record);
    allocator.quarantined_bytes += get_mapped_bytes(record);
    allocator.page_classes[get_page_class(record)].quarantine.push(record);
  }
  trim_quarantine();
}

void release_to_os(size_t bytes) {
  if (std::atomic_ref(allocator.reacquired_bytes).load(std::memory_order_relaxed) == 0) return;
  {
    const Lock lock(LockId::kLargeAllocator);
    allocator.reacquired_bytes -= std::min(allocator.reacquired_bytes, bytes);
  }
  trim_quarantine();
}

PageRecord* remap_block(PageRecord& record, size_t bytes) {
  const size_t offset = record.start - get_slot_base(record);
  if (bytes > protocol::kWindowBytes - offset - kRedzoneBytes) return nullptr;
  PageRecord* new_record = map_slot(offset + bytes + kRedzoneBytes, 0);
  if (new_record == nullptr) return nullptr;
  if (!remap_pages(record, *new_record)) {
    new_record->size = 0;
    decommit_slot(*new_record, true);
    return nullptr;
  }
  new_record->start = get_slot_base(*new_record) + offset;
  new_record->size = bytes;
  new_record->is_page_aligned = record.is_page_aligned;
  new_record->is_mapped_separately = record.is_mapped_separately;
  new_record->contents_lost = false;
  account_deallocation(record);
  decommit_slot(record, false);
  account_allocation(*new_record);
  return new_record;
}

bool release_quarantine() { return trim_quarantine(RetentionPolicy::kNone); }

bool restore_block(PageRecord& record) {
  return set_accessible(get_slot_base(record), get_mapped_bytes(record), true);
}

}  // namespace whofreed::agent::heap::large_mmap_allocator
