#include "agent/heap/guarded_pool_allocator.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "agent/base/lock.h"
#include "agent/base/queue.h"
#include "agent/base/region.h"
#include "agent/heap/canaries.h"
#include "agent/heap/page_attributes.h"
#include "agent/heap/page_release.h"
#include "agent/heap/page_slots.h"
#include "agent/thread/supervisor_client.h"
#include "debug/invariant.h"

namespace whofreed::agent::heap::guarded_pool_allocator {
namespace {

using namespace page_slots;
using protocol::CoverageGap;
using protocol::EndGuard;
using protocol::kPageStrides;
using protocol::Range;

struct Limits {
  size_t max_quarantined_blocks;
  size_t copy_ring_bytes;
};
constexpr Limits kSamplingLimits{16'384, 4 * kMiB};
constexpr Limits kExactLimits{size_t{1} << 20, 64 * kMiB};
constexpr size_t kBaseSampledLivePages = 2048;
constexpr size_t kMaxSampledMappings = 4096;

struct PageClassState {
  Region region;
  IntrusiveQueue<PageRecord> free_slots;  // released from quarantine and accessible
};

enum class ProtectionMethod : uint8_t { kMadvise, kMprotect };

// The fields that are not atomic are modified under LockId::kGuardedPool.
struct GuardedPool {
  std::array<PageClassState, kFirstLargeClass> page_classes{};
  IntrusiveQueue<PageRecord> quarantine;
  size_t live_page_count = 0;
  std::atomic<ProtectionMethod> protection_method = ProtectionMethod::kMadvise;
  std::atomic<long> added_mapping_count = 0;  // kernel mappings added by mprotect and by recovery
  // Installing a guard discards the page contents, so this ring buffer keeps copies of the most recently
  // freed blocks for recovery.
  Region copy_region;
};
constinit GuardedPool pool;

bool is_exact_mode() { return process.settings.exact != 0; }
const Limits& get_limits() { return is_exact_mode() ? kExactLimits : kSamplingLimits; }

void* get_copy_address(uint64_t copy_offset) {
  return reinterpret_cast<void*>(process.address_map.get_copy_ring_address() +
                                 (copy_offset % get_limits().copy_ring_bytes));
}

// Requires LockId::kGuardedPool. Returns false if the ring buffer cannot be mapped.
bool reserve_copy_space(PageRecord& record) {
  const size_t ring_bytes = get_limits().copy_ring_bytes;
  uint64_t copy_offset = process.state_header->total_copied_bytes;
  if ((copy_offset % ring_bytes) + record.size > ring_bytes) copy_offset = round_up(copy_offset, ring_bytes);
  if (!pool.copy_region.ensure_mapped(process.address_map.get_copy_ring_address(),
                                      (copy_offset % ring_bytes) + record.size + 1, 2 * ring_bytes))
    return false;
  WHOFREED_ASSERT((copy_offset % ring_bytes) + record.size <= ring_bytes);
  record.copy_offset = copy_offset;
  process.state_header->total_copied_bytes = copy_offset + record.size;
  process.state_header->copy_ring_bytes = ring_bytes;
  return true;
}

Range get_end_page(const PageRecord& record) { return {get_mapped_range(record).end(), kPageSize}; }

size_t get_max_mapping_count() {
  const size_t max_mapping_count = process.settings.max_guard_mappings;
  return is_exact_mode() ? max_mapping_count : std::min(max_mapping_count, kMaxSampledMappings);
}

// Protecting `range` between two accessible neighbors splits one kernel mapping into three.
long count_added_mappings(Range range) {
  const auto is_mprotected = [](uintptr_t address) {
    const PageRecord* neighbor = find_record(address);
    return neighbor != nullptr &&
           (neighbor->uses_mprotect != 0 ||
            (get_end_guard(*neighbor) == EndGuard::kProtected && get_end_page(*neighbor).contains(address)));
  };
  return (is_mprotected(range.start - 1) ? -1 : 1) + (is_mprotected(range.end()) ? -1 : 1);
}

bool change_protection(Range range, bool is_accessible) {
  if (!set_accessible(range.start, range.size, is_accessible)) return false;
  pool.added_mapping_count += is_accessible ? -count_added_mappings(range) : count_added_mappings(range);
  return true;
}

bool can_advise_guards() {
  return pool.protection_method != ProtectionMethod::kMprotect &&
         process.settings.guard_method == protocol::GuardMethod::kAuto && page_release::is_release_allowed();
}

bool advise_guard(Range range) {
  const long result = advise_pages(range.start, range.size, kMadvGuardInstall);
  // EINVAL means that the kernel predates MADV_GUARD_INSTALL or that the memory is locked.
  if (result == -EINVAL) pool.protection_method = ProtectionMethod::kMprotect;
  return result == 0;
}

void install_end_guard(PageRecord& record) {
  if (record.end_guard == EndGuard::kAdvised) return;
  if (can_advise_guards() && advise_guard(get_end_page(record))) {
    record.end_guard = EndGuard::kAdvised;
  } else if (std::cmp_less(pool.added_mapping_count.load(), get_max_mapping_count() / 2) &&
             change_protection(get_end_page(record), false)) {
    record.end_guard = EndGuard::kProtected;
  } else {
    canaries::extend_redzone(record);
    record.end_guard = EndGuard::kRemoved;
  }
}

// Another thread may read the block at any time, and must not see discarded pages before the guard is in
// place.
bool install_guard(PageRecord& record) {
  if (!can_advise_guards() || record.end_guard == EndGuard::kProtected ||
      !advise_guard(get_mapped_range(record))) {
    // Protecting the whole slot lets the mappings of adjacent freed slots merge.
    if (!change_protection(get_slot_range(record), false)) return false;
    if (record.end_guard == EndGuard::kProtected)
      pool.added_mapping_count -= count_added_mappings(get_end_page(record));
    if (record.end_guard != EndGuard::kAdvised) record.end_guard = EndGuard::kNone;
    record.uses_mprotect = true;
  }
  if (page_release::is_release_allowed()) page_release::discard_range(get_mapped_range(record));
  return true;
}

bool remove_guard(PageRecord& record) {
  if (!record.uses_mprotect)
    return advise_pages(get_slot_base(record), get_mapped_bytes(record), kMadvGuardRemove) == 0;
  if (!change_protection(get_slot_range(record), true)) return false;
  record.uses_mprotect = false;
  return true;
}

PageRecord* pop_evictable() {
  const bool exceeds_mapping_limit =
      std::cmp_greater(pool.added_mapping_count.load(), get_max_mapping_count());
  // Guarded pages that cannot be released stay resident.
  const Limits& limits = page_release::is_release_allowed() ? get_limits() : kSamplingLimits;
  if (!exceeds_mapping_limit && pool.quarantine.size() <= limits.max_quarantined_blocks) return nullptr;
  if (exceeds_mapping_limit && is_exact_mode())
    supervisor_client::report_coverage_gap(CoverageGap::kGuardMappingLimit);
  const Lock lock(LockId::kGuardedPool);
  return pool.quarantine.pop();
}

void release_from_quarantine(PageRecord& record) {
  const bool is_reusable = lock_freed_record(record) != PageState::kProtected || remove_guard(record);
  if (record.is_remapped) {
    page_attributes::reset_pages(get_mapped_range(record));
    record.is_remapped = false;
    pool.added_mapping_count -= 2;
  }
  set_state(record, PageState::kUnused);
  const Lock lock(LockId::kGuardedPool);
  if (is_reusable) pool.page_classes[get_page_class(record)].free_slots.push(record);
}

// Requires LockId::kGuardedPool.
PageRecord* create_mapped_slot(size_t page_class) {
  const size_t end_offset =
      (process.state_header->page_record_counts[page_class] + size_t{1}) * kPageStrides[page_class];
  if (!pool.page_classes[page_class].region.ensure_mapped(process.address_map.get_pages_address(page_class),
                                                          end_offset, protocol::kWindowBytes))
    return nullptr;
  PageRecord* record = create_slot(page_class);
  if (record == nullptr) return nullptr;
  record->page_count = (kPageStrides[page_class] / kPageSize) - 1;
  // The parts of a mapping can merge again only if it was written to before mprotect split it.
  *reinterpret_cast<volatile char*>(get_mapped_range(*record).end() - 1) = 0;
  return record;
}

// Requires LockId::kGuardedPool.
PageRecord* acquire_pool_slot(size_t page_class) {
  if (PageRecord* record = pool.page_classes[page_class].free_slots.pop()) return record;
  // The first slot stays unused, so that an end guard precedes every block.
  if (process.state_header->page_record_counts[page_class] == 0) {
    if (PageRecord* first_record = create_mapped_slot(page_class)) install_end_guard(*first_record);
  }
  return create_mapped_slot(page_class);
}

}  // namespace

PageRecord* allocate(size_t bytes, size_t alignment) {
  const size_t page_class = protocol::find_page_class(compute_required_bytes(bytes, alignment) + kPageSize);
  if (page_class >= kFirstLargeClass) return nullptr;
  const size_t page_count = (kPageStrides[page_class] / kPageSize) - 1;
  const size_t max_live_pages =
      is_exact_mode() || process.settings.watched_site.get_bits() != 0
          ? process.settings.max_guard_pages
          : kBaseSampledLivePages + (process.state_header->used_slot_bytes / 16 / kPageSize);
  PageRecord* record = nullptr;
  if (std::atomic_ref(pool.live_page_count).load(std::memory_order_relaxed) + page_count <= max_live_pages) {
    const Lock lock(LockId::kGuardedPool);
    record = acquire_pool_slot(page_class);
    if (record != nullptr) pool.live_page_count += page_count;
  }
  if (record == nullptr) {
    if (is_exact_mode()) supervisor_client::report_coverage_gap(CoverageGap::kGuardMemoryLimit);
    return nullptr;
  }
  WHOFREED_ASSERT(get_state(*record) == PageState::kUnused && !record->uses_mprotect);
  if (record->end_guard != EndGuard::kProtected) install_end_guard(*record);
  assign_block_range(
      *record, bytes, alignment,
      process.settings.guard_edge == protocol::GuardEdge::kStart ? Placement::kAtStart : Placement::kAtEnd);
  return record;
}

void deallocate(PageRecord& record) {
  WHOFREED_ASSERT(get_state(record) == PageState::kLocked && get_page_class(record) < kFirstLargeClass);
  if (record.metadata.page_changes != 0) page_attributes::reset_pages(get_mapped_range(record));
  bool use_guard = process.is_supervised;
  {
    const Lock lock(LockId::kGuardedPool);
    WHOFREED_ASSERT(pool.live_page_count >= record.page_count);
    pool.live_page_count -= record.page_count;
    use_guard = use_guard && reserve_copy_space(record);
  }
  if (use_guard)
    std::memcpy(get_copy_address(record.copy_offset), reinterpret_cast<void*>(record.start), record.size);
  use_guard = use_guard && install_guard(record);
  if (!use_guard) {
    poison_block(record, false);
    if (is_exact_mode()) supervisor_client::report_coverage_gap(CoverageGap::kGuardMappingLimit);
  }
  set_state(record, use_guard ? PageState::kProtected : PageState::kPoisoned);
  {
    const Lock lock(LockId::kGuardedPool);
    pool.quarantine.push(record);
  }
  while (PageRecord* evictable = pop_evictable()) release_from_quarantine(*evictable);
}

// Replaces the guard with the block's contents in one step, so that no other thread reads zeros. The moved
// pages cannot merge with their neighbors' mapping.
bool restore_block(PageRecord& record) {
  const Range pages = get_mapped_range(record);
  const uintptr_t staging_address = map_anonymous(pages.size);
  if (staging_address == 0) return false;
  std::memcpy(reinterpret_cast<void*>(staging_address + (record.start - pages.start)),
              get_copy_address(record.copy_offset), record.size);
  if (!process.state_header->has_copy(record) ||
      !page_release::move_range({staging_address, pages.size}, pages)) {
    unmap_pages(staging_address, pages.size);
    return false;
  }
  record.is_remapped = true;
  pool.added_mapping_count += 2;
  return !record.uses_mprotect || remove_guard(record);
}

bool unprotect_end_page(PageRecord& record, EndGuard guard) {
  const Range page = get_end_page(record);
  if (guard == EndGuard::kAdvised && advise_pages(page.start, page.size, kMadvGuardRemove) != 0) return false;
  return guard == EndGuard::kProtected ? change_protection(page, true)
                                       : set_accessible(page.start, page.size, true);
}

}  // namespace whofreed::agent::heap::guarded_pool_allocator
