// The bytes around a live block that show whether it was overflowed or underflowed.
//
// A slot has canaries in the kSlotCanaryBytes after its block and in its last word, which also precedes the
// next slot. A block with its own pages has up to kRedzoneBytes of them on each side.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "arch/fibonacci_hash.h"

namespace whofreed::protocol {

inline constexpr size_t kSlotCanaryBytes = 16;
inline constexpr size_t kRedzoneBytes = 64;

// A pattern that repeats every eight bytes. No byte is 0, 0xff or ASCII, and the pattern is tiny as a double
// and as two floats, so that nearly every store or arithmetic operation changes it.
class Canary {
 public:
  // `boundary` is the end of the slot for the canary after a block, and the block's start for the one before
  // it. Canaries differ, so that copying past the ends of two blocks is detected.
  explicit constexpr Canary(uintptr_t boundary)
      : pattern_(0xaa80'8080'9d80'8080 | (arch::compute_fibonacci_hash(boundary) & 0x003f'3f3f'003f'3f3f)) {}

  // `address` may be unaligned.
  [[nodiscard]] constexpr uint64_t get_word(uintptr_t address) const {
    return std::rotr(pattern_, static_cast<int>(8 * (address % 8)));
  }
  [[nodiscard]] constexpr uint8_t get_byte(uintptr_t address) const { return get_word(address); }

 private:
  uint64_t pattern_;
};

}  // namespace whofreed::protocol
