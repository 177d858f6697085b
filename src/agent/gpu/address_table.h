// A hash table from an address to a range, in memory of its own. The caller locks.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "agent/base/pages.h"
#include "arch/fibonacci_hash.h"
#include "protocol/process_state.h"

namespace whofreed::agent::gpu {

class AddressTable {
 public:
  // Returns false if `key`, which must not be 0, is present or if there is no memory.
  bool insert(uintptr_t key, protocol::Range range) {
    if (2 * (size_ + 1) > entries_.size() && !grow()) return false;
    Entry& entry = entries_[find_index(key)];
    if (entry.key != 0) return false;
    entry = {key, range};
    ++size_;
    return true;
  }

  std::optional<protocol::Range> remove(uintptr_t key) {
    if (size_ == 0) return std::nullopt;
    size_t index = find_index(key);
    const Entry removed = std::exchange(entries_[index], {});
    if (removed.key == 0) return std::nullopt;
    --size_;
    // Reinserting the rest of the cluster avoids tombstones.
    while (entries_[index = (index + 1) % entries_.size()].key != 0) {
      const Entry entry = std::exchange(entries_[index], {});
      entries_[find_index(entry.key)] = entry;
    }
    return removed.range;
  }

 private:
  struct Entry {
    uintptr_t key;
    protocol::Range range;
  };

  // Returns the index of `key`, or else of the empty entry where it belongs.
  [[nodiscard]] size_t find_index(uintptr_t key) const {
    size_t index = (arch::compute_fibonacci_hash(key) >> 32) % entries_.size();
    while (entries_[index].key != 0 && entries_[index].key != key) index = (index + 1) % entries_.size();
    return index;
  }

  bool grow() {
    const size_t capacity = std::max<size_t>(1024, 2 * entries_.size());
    const long start = arch::invoke_system_call(SYS_mmap, 0, capacity * sizeof(Entry), PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start < 0) return false;
    const std::span<Entry> old_entries = std::exchange(entries_, {reinterpret_cast<Entry*>(start), capacity});
    for (const Entry& entry : old_entries) {
      if (entry.key != 0) entries_[find_index(entry.key)] = entry;
    }
    if (!old_entries.empty())
      unmap_pages(reinterpret_cast<uintptr_t>(old_entries.data()), old_entries.size_bytes());
    return true;
  }

  std::span<Entry> entries_;
  size_t size_ = 0;
};

}  // namespace whofreed::agent::gpu
