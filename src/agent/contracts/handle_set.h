// A lock-free, direct-mapped set of handles. An insertion may evict another key.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "arch/fibonacci_hash.h"

namespace whofreed::agent::contracts {

// No key may be 0.
class HandleSet {
 public:
  void insert(uint64_t key) { get_entry(key).store(key, std::memory_order_relaxed); }
  [[nodiscard]] bool contains(uint64_t key) { return get_entry(key).load(std::memory_order_relaxed) == key; }
  // Returns whether `key` was in the set.
  bool erase(uint64_t key) {
    return contains(key) && get_entry(key).compare_exchange_strong(key, 0, std::memory_order_relaxed);
  }

 private:
  static constexpr unsigned kIndexBits = 16;

  std::atomic<uint64_t>& get_entry(uint64_t key) {
    return entries_[arch::compute_fibonacci_hash(key) >> (64 - kIndexBits)];
  }

  std::array<std::atomic<uint64_t>, size_t{1} << kIndexBits> entries_{};
};

}  // namespace whofreed::agent::contracts
