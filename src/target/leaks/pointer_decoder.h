// Finds the values in a buffer that may be addresses in the agent's heap. A false match only hides a leak.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "protocol/poison_encoding.h"
#include "target/heap_reader.h"

namespace whofreed::target {

class PointerDecoder {
 public:
  // for_each_address reads this many words before and after its argument.
  static constexpr size_t kPaddingWords = 1;

  explicit PointerDecoder(const HeapReader& heap)
      : heap_{heap.get_address_map().get_slots_address(),
              (1 + protocol::kPageClassCount) * protocol::kWindowBytes} {
    used_bytes_[0] = heap.get_header().used_slot_bytes;
    for (size_t i = 0; i < protocol::kPageClassCount; ++i)
      used_bytes_.at(1 + i) = heap.get_header().page_record_counts.at(i) * protocol::kPageStrides.at(i);
  }

  // Calls `visit(address)` for each pointer in `words`, whether it is aligned, packed or tagged in its top 16
  // bits, and for each address that is stored as a double or as the two 30-bit digits of a Python int.
  template <class Visit>
  [[gnu::always_inline]] void for_each_address(std::span<const uint64_t> words, Visit visit) const {
    for (const uint64_t& word : words) {
      if (heap_.contains(word)) {
        visit(word);
      } else if (word >= kMinTopByte) {
        decode_word(word, visit);
      }
    }
  }

 private:
  // The index of the most significant nonzero byte of a heap address, and that byte's minimum.
  static constexpr size_t kTopByteIndex = 5;
  static constexpr uint64_t kMinTopByte = protocol::AddressMap::kMinBase >> (8 * kTopByteIndex);
  static constexpr uint64_t kLowBits = 0x0101'0101'0101'0101;
  static constexpr uint64_t kHighBits = kLowBits * 0x80;

  [[gnu::always_inline]] static uint64_t load_unaligned(const char* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  template <class Visit>
  [[gnu::always_inline]] void decode_word(const uint64_t& word, Visit& visit) const {
    constexpr uint64_t kDigitBits = 30;
    constexpr auto kMinDouble = std::bit_cast<uint64_t>(0x1p45);
    constexpr auto kMaxDouble = std::bit_cast<uint64_t>(0x1p47);
    const auto try_address = [&](uint64_t address) {
      if (heap_.contains(address)) visit(address);
    };
    // The low 48 bits of a tenth of all random words are in `heap_`, so that test would be mispredicted.
    const uint64_t offset = protocol::PointerTag::strip_tag(word - heap_.start);
    if (offset % protocol::kWindowBytes < used_bytes_[offset / protocol::kWindowBytes])
      visit(heap_.start + offset);
    try_address(((word >> 32) << kDigitBits) + static_cast<uint32_t>(word));
    if (word - kMinDouble < kMaxDouble - kMinDouble)
      try_address(static_cast<uint64_t>(std::bit_cast<double>(word)));

    // The top byte of a packed pointer is in [kMinTopByte, 0x7f], and two zero bytes follow it.
    const char* bytes = reinterpret_cast<const char*>(&word);
    const uint64_t following_bytes = load_unaligned(bytes + 1) | load_unaligned(bytes + 2);
    const uint64_t nonzero_mask = ((following_bytes & ~kHighBits) + ~kHighBits) | following_bytes;
    const uint64_t top_byte_mask = ((word & ~kHighBits) + (kLowBits * (0x80 - kMinTopByte))) & ~word;
    for (uint64_t mask = top_byte_mask & ~nonzero_mask & kHighBits; mask != 0; mask &= mask - 1)
      try_address(load_unaligned(bytes + (std::countr_zero(mask) / 8) - kTopByteIndex));
  }

  protocol::Range heap_;
  // Indexed by the number of a window, counted from the start of `heap_`.
  std::array<uint64_t, (uint64_t{1} << arch::kPointerTagShift) / protocol::kWindowBytes> used_bytes_{};
};

}  // namespace whofreed::target
