// An append-only, deduplicating table of stack records, keyed by a hash of their contents.
//
// Lookups are lock-free and compare only the hash. With a million records, a collision occurs in fewer than
// one run in ten million.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "agent/base/lock.h"
#include "agent/base/process.h"
#include "agent/base/word_hash.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::stacks {

// Seeds RecordHash, so that records of different kinds with equal contents have different hashes.
enum class RecordKind : uint8_t {
  kModule = 1,
  kReturnAddress,
  kNativeStack,
  kCode,
  kActivation,
  kLocation,
  kString,
  kGpuKernel,
};

using RecordHash = WordHash;

namespace depot {

struct RecordHandle {
  protocol::DepotId id = 0;  // 0 if the depot is full
  uint32_t payload = 0;      // defined by the caller of insert_record
};

struct IndexEntry {
  std::atomic<uint64_t> hash;
  std::atomic<RecordHandle> handle;
};

// An index of N entries starts at entry N of the index area, so one atomic load of `index_capacity` gives a
// reader both its size and its address.
extern constinit std::atomic<size_t> index_capacity;

inline IndexEntry* get_index(size_t entry_count) {
  return reinterpret_cast<IndexEntry*>(process.address_map.get_depot_index_address()) + entry_count;
}

// Returns false if the index cannot be mapped.
bool initialize_index();

inline RecordHandle find_record(RecordHash hash) {
  const size_t entry_count = index_capacity.load(std::memory_order_acquire);
  const IndexEntry* index = get_index(entry_count);
  for (size_t i = get_bucket_index(hash.get_value());; ++i) {
    const IndexEntry& entry = index[i & (entry_count - 1)];
    const uint64_t entry_hash = entry.hash.load(std::memory_order_acquire);
    if (entry_hash == hash.get_value()) [[likely]] {
      return entry.handle.load(std::memory_order_relaxed);
    }
    if (entry_hash == 0) return {};
  }
}

template <class Record>
Record& get_record(protocol::DepotId id) {
  return *reinterpret_cast<Record*>(process.address_map.get_depot_address() +
                                    (id * protocol::kDepotGranularity));
}

// reserve_record and publish_record require LockId::kStackDepot.
void* reserve_record(size_t bytes);
RecordHandle publish_record(RecordHash hash, const void* record, uint32_t payload);

// Inserts a record unless `hash` is present. `write_record(Record&)` must initialize the record and the
// `trailing_bytes` after it.
template <class Record, class Writer>
RecordHandle insert_record(RecordHash hash, size_t trailing_bytes, uint32_t payload, Writer write_record) {
  const Lock lock(LockId::kStackDepot);
  if (const RecordHandle existing = find_record(hash); existing.id != 0) return existing;
  auto* record = static_cast<Record*>(reserve_record(sizeof(Record) + trailing_bytes));
  if (record == nullptr) return {.id = 0, .payload = payload};
  write_record(*record);
  return publish_record(hash, record, payload);
}

// Stores `text` with a terminating null character.
protocol::DepotId insert_string(std::string_view text);

}  // namespace depot
}  // namespace whofreed::agent::stacks
