// The encodings of pointer tags, fill patterns and checksums. A tagged pointer or a fill word faults when it
// is dereferenced, and identifies its block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "arch/fibonacci_hash.h"
#include "protocol/blocks.h"

namespace whofreed::protocol {

inline constexpr size_t kBlockAlignment = 16;

// Tags, checksums and fill patterns cover at most this many bytes at the start of a block.
inline constexpr size_t kPoisonedBytes = 4096;
// glibc overwrites this many bytes of a block when it frees it.
inline constexpr size_t kPoisonedHeadBytes = 16;

// A hash of a freed block's address, stored in the unused top 16 bits of each pointer in the block.
class PointerTag {
 public:
  // Two blocks have the same tag if address / kBlockAlignment is congruent modulo this prime.
  static constexpr uint64_t kModulus = 56'809;

  static constexpr PointerTag from_block_address(uintptr_t block_address) {
    return PointerTag(kMinValue + ((block_address / kBlockAlignment) % kModulus));
  }
  static constexpr PointerTag from_word(uint64_t word) { return PointerTag(word >> kShift); }
  static constexpr uint64_t strip_tag(uint64_t word) { return word & ((uint64_t{1} << kShift) - 1); }

  [[nodiscard]] constexpr bool is_valid() const { return value_ - kMinValue < kModulus; }
  [[nodiscard]] constexpr uint64_t get_residue() const { return value_ - kMinValue; }
  [[nodiscard]] constexpr uint64_t get_bits() const { return value_ << kShift; }
  constexpr bool operator==(const PointerTag&) const = default;

 private:
  static constexpr unsigned kShift = arch::kPointerTagShift;
  // Tag values are above those of fill words.
  static constexpr uint64_t kMinValue = 0x2000;
  static_assert(kMinValue >= arch::kMinPointerTag && kMinValue + kModulus - 1 <= arch::kMaxPointerTag);

  explicit constexpr PointerTag(uint64_t value) : value_(value) {}
  uint64_t value_;
};

// A Fletcher checksum. The weighted sum detects swapped words, and changes that cancel in the plain sum.
class Checksum {
 public:
  void add_word(uint64_t word) {
    sum_ += word;
    weighted_sum_ += sum_;
  }
  [[nodiscard]] uint16_t get_value() const {
    return (arch::compute_fibonacci_hash(sum_) + (weighted_sum_ * 0xd6e8'feb8'6659'fd92)) >> 48;
  }

 private:
  uint64_t sum_ = 0;
  uint64_t weighted_sum_ = 0;
};

// A word of an uninitialized block. Its value is small and finite as a double and as two floats.
//
//   63..58 000111   57..32 residue, high   31..28 0001   27..24 residue, low
//   23..21 hash of the allocation stack   20..12 word index   11..0 margin for pointer arithmetic
class FillPattern {
 public:
  static constexpr uint64_t kModulus = 1'073'741'789;  // the largest prime below 2^30
  static constexpr uint64_t kWordIncrement = uint64_t{1} << 12;

  static constexpr uint64_t compute_first_word(uintptr_t block_address, CallSiteInfo allocation_site) {
    const uint64_t residue = (block_address / kBlockAlignment) % kModulus;
    return kPattern | ((residue >> 4) << 32) | ((residue & 0xf) << 24) |
           (compute_site_check(allocation_site) << 21) | kOffsetBias;
  }

  explicit constexpr FillPattern(uint64_t word) : word_(word) {}

  [[nodiscard]] constexpr bool is_valid() const { return (word_ & kPatternMask) == kPattern; }
  [[nodiscard]] constexpr uint64_t get_residue() const {
    return (((word_ >> 32) & 0x3ff'ffff) << 4) | ((word_ >> 24) & 0xf);
  }
  [[nodiscard]] constexpr size_t get_offset() const {
    return ((word_ / kWordIncrement) & 0x1ff) * sizeof word_;
  }
  [[nodiscard]] constexpr bool matches(CallSiteInfo allocation_site) const {
    return ((word_ >> 21) & 7) == compute_site_check(allocation_site);
  }

 private:
  static constexpr uint64_t kPattern = 0x1c00'0000'1000'0000;
  static constexpr uint64_t kPatternMask = 0xfc00'0000'f000'0000;
  static constexpr uint64_t kOffsetBias = 0x100;
  static_assert(kPattern >> arch::kPointerTagShift >= arch::kMinPointerTag, "a fill word must fault");

  static constexpr uint64_t compute_site_check(CallSiteInfo allocation_site) {
    return (allocation_site.get_native_stack_id() * 0x9e37'79b1U) >> 29;
  }
  uint64_t word_;
};
static_assert(kPoisonedBytes / sizeof(uint64_t) <= 0x200, "a fill word has nine bits for its index");

}  // namespace whofreed::protocol
