// Stores a depot record for each code object. The record outlives the object.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "agent/heap/spans.h"
#include "protocol/blocks.h"

namespace whofreed::agent::cpython {

// Fits in one word, so that threads share the cache without a lock.
class CodeInfo {
 public:
  enum Flag : uint32_t {
    kUserCode = 1U << protocol::kDepotIdBits,
    kModuleBody = kUserCode * 2,
    kImportMachinery = kUserCode * 4,
    kRegular = kUserCode * 8,     // a code object, and neither kModuleBody nor kImportMachinery
    kAnonymous = kUserCode * 16,  // shares its record with other code, so its instruction offsets are invalid
  };

  constexpr CodeInfo() = default;
  // `key` is the part of the object's address that its cache index does not encode.
  constexpr CodeInfo(protocol::DepotId id, uint32_t flags, uint64_t key) : bits_(id | flags | (key << 32)) {}

  [[nodiscard]] constexpr protocol::DepotId get_id() const { return bits_ & (kUserCode - 1); }
  [[nodiscard]] constexpr bool has_flag(Flag flag) const { return (bits_ & flag) != 0; }
  [[nodiscard]] constexpr uint64_t get_key() const { return bits_ >> 32; }

 private:
  uint64_t bits_ = 0;
};

inline constexpr size_t kCodeCacheEntries = size_t{1} << 15;
inline constexpr size_t kCodeAlignment = 16;

struct CodeCache {
  std::array<std::atomic<CodeInfo>, kCodeCacheEntries> entries{};
  // The address of a deallocated code object may be reused for another. An address in a heap slot cannot be
  // reused before its quarantine expires, so all such deallocations in one period advance the generation
  // once.
  std::atomic<uint32_t> unquarantined_dealloc_count = 0;
  std::atomic<uint32_t> period_after_last_dealloc = 0;
};
extern constinit CodeCache code_cache;

inline uint32_t get_quarantine_period() {
  return heap::spans::epoch.load(std::memory_order_relaxed) / heap::spans::kSlotQuarantineEpochs;
}

// While the result is unchanged, an address identifies one code object.
inline uint64_t get_code_generation() {
  return uint64_t{code_cache.unquarantined_dealloc_count.load(std::memory_order_relaxed)} +
         std::min(get_quarantine_period(),
                  code_cache.period_after_last_dealloc.load(std::memory_order_relaxed));
}

inline std::atomic<CodeInfo>& get_cache_entry(uintptr_t code) {
  return code_cache.entries[(code / kCodeAlignment) % kCodeCacheEntries];
}
constexpr uint64_t compute_cache_key(uintptr_t code) { return code / (kCodeAlignment * kCodeCacheEntries); }

// Forgets every code object. Call when the interpreter's module has been unloaded.
void clear_code_cache();

// The result's id is 0 if `code` is not a code object.
[[gnu::noinline]] CodeInfo register_code(uintptr_t code);

inline CodeInfo get_code_info(uintptr_t code) {
  const CodeInfo cached_info = get_cache_entry(code).load(std::memory_order_relaxed);
  if (cached_info.get_key() == compute_cache_key(code)) [[likely]] {
    return cached_info;
  }
  return register_code(code);
}

}  // namespace whofreed::agent::cpython
