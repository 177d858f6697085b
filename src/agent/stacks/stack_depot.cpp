#include "agent/stacks/stack_depot.h"

#include "agent/base/region.h"
#include "agent/thread/supervisor_client.h"
#include "debug/invariant.h"

namespace whofreed::agent::stacks::depot {

constinit std::atomic<size_t> index_capacity = 0;

namespace {

using protocol::kDepotGranularity;

constexpr size_t kInitialIndexCapacity = 1024;
static_assert(protocol::AddressMap::kDepotBytes / kDepotGranularity <= size_t{1} << protocol::kDepotIdBits);

// Protected by LockId::kStackDepot.
struct RecordArena {
  Region region;
  // Starts above 0, so that no record has the id 0.
  size_t used_bytes = kDepotGranularity;
  size_t record_count = 0;
};
constinit RecordArena arena;

bool map_index(size_t entry_count) {
  const auto start = reinterpret_cast<uintptr_t>(get_index(entry_count));
  if (!map_fixed(start, entry_count * sizeof(IndexEntry))) return false;
  if (entry_count * sizeof(IndexEntry) >= kHugePageSize)
    advise_pages(start, entry_count * sizeof(IndexEntry), MADV_HUGEPAGE);
  return true;
}

void insert_index_entry(size_t entry_count, uint64_t hash, RecordHandle handle) {
  for (size_t i = get_bucket_index(hash);; ++i) {
    IndexEntry& entry = get_index(entry_count)[i & (entry_count - 1)];
    if (entry.hash.load(std::memory_order_relaxed) != 0) continue;
    entry.handle.store(handle, std::memory_order_relaxed);
    entry.hash.store(hash, std::memory_order_release);
    return;
  }
}

bool grow_index() {
  const size_t old_capacity = index_capacity;
  if (!map_index(2 * old_capacity)) return false;
  for (size_t i = 0; i < old_capacity; ++i) {
    const IndexEntry& entry = get_index(old_capacity)[i];
    if (entry.hash != 0) insert_index_entry(2 * old_capacity, entry.hash, entry.handle);
  }
  index_capacity.store(2 * old_capacity, std::memory_order_release);
  WHOFREED_LOG("depot index grown to ", 2 * old_capacity, " entries");
  // A concurrent reader of the old index now reads zeros, misses, and repeats the lookup under the lock.
  advise_pages(reinterpret_cast<uintptr_t>(get_index(old_capacity)), old_capacity * sizeof(IndexEntry),
               MADV_DONTNEED);
  return true;
}

}  // namespace

bool initialize_index() {
  if (!map_index(kInitialIndexCapacity)) return false;
  index_capacity = kInitialIndexCapacity;
  return true;
}

void* reserve_record(size_t bytes) {
  WHOFREED_ASSERT(Lock::is_held(LockId::kStackDepot));
  const size_t end_offset = arena.used_bytes + round_up(bytes, kDepotGranularity);
  const bool needs_index_growth = 4 * arena.record_count >= 3 * index_capacity;
  if (!arena.region.ensure_mapped(process.address_map.get_depot_address(), end_offset,
                                  protocol::AddressMap::kDepotBytes, Region::PageSize::kHuge) ||
      (needs_index_growth && !grow_index())) {
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kDepotFull);
    return nullptr;
  }
  auto* record = reinterpret_cast<void*>(process.address_map.get_depot_address() + arena.used_bytes);
  arena.used_bytes = end_offset;
  get_process_state().header.depot_bytes = arena.used_bytes + (index_capacity * sizeof(IndexEntry));
  return record;
}

RecordHandle publish_record(RecordHash hash, const void* record, uint32_t payload) {
  const size_t offset = reinterpret_cast<uintptr_t>(record) - process.address_map.get_depot_address();
  const RecordHandle handle{static_cast<protocol::DepotId>(offset / kDepotGranularity), payload};
  WHOFREED_ASSERT(Lock::is_held(LockId::kStackDepot));
  WHOFREED_ASSERT(offset != 0 && offset < arena.used_bytes && offset % kDepotGranularity == 0);
  WHOFREED_ASSERT(find_record(hash).id == 0);
  insert_index_entry(index_capacity, hash.get_value(), handle);
  ++arena.record_count;
  // find_record terminates only if the index has an empty entry.
  WHOFREED_ASSERT(arena.record_count < index_capacity);
  return handle;
}

protocol::DepotId insert_string(std::string_view text) {
  const RecordHash hash =
      RecordHash(RecordKind::kString).add_bytes(reinterpret_cast<uintptr_t>(text.data()), text.size());
  const auto write_text = [&](char& first_character) {
    *std::ranges::copy(text, &first_character).out = '\0';
  };
  return insert_record<char>(hash, text.size(), 0, write_text).id;
}

}  // namespace whofreed::agent::stacks::depot
