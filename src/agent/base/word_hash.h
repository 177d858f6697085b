// An incremental, non-cryptographic 64-bit hash.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "arch/fibonacci_hash.h"
#include "arch/safe_load.h"

namespace whofreed::agent::inline base {

class WordHash {
 public:
  // `seed` is an integer or an enumerator.
  template <class Seed>
  explicit constexpr WordHash(Seed seed) : value_(static_cast<uint64_t>(seed) * 0x2545'f491'4f6c'dd1d) {}

  constexpr WordHash& add_word(uint64_t word) {
    value_ = std::rotl(arch::compute_fibonacci_hash(value_ ^ word), 32);
    return *this;
  }

  // Unmapped bytes count as zeros.
  WordHash& add_bytes(uintptr_t start, size_t bytes) {
    add_word(bytes);
    size_t i = 0;
    for (; i + arch::kWordSize <= bytes; i += arch::kWordSize) add_word(arch::safe_load(start + i));
    uint64_t tail_word = 0;
    for (; i < bytes; ++i) tail_word = (tail_word << 8) | arch::safe_load<uint8_t>(start + i);
    return add_word(tail_word);
  }

  // Never 0, so that 0 can denote an empty table entry.
  [[nodiscard]] constexpr uint64_t get_value() const { return value_ | 1; }

 private:
  uint64_t value_;
};

// Returns a table index, not yet reduced to the table's size, from WordHash::get_value. The rotation in
// add_word leaves the best-mixed bits in the low half of `hash`.
constexpr size_t get_bucket_index(uint64_t hash) { return hash >> 8; }

}  // namespace whofreed::agent::inline base
