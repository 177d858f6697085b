// Slot size classes: multiples of 16 bytes up to 512, then four classes per power of two.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "protocol/address_map.h"

namespace whofreed::agent::heap {

inline constexpr size_t kCanaryBytes = 8;
inline constexpr size_t kMinSlotBytes = 32;
inline constexpr size_t kMaxSlotBytes = 64 * protocol::kKiB;
inline constexpr size_t kMaxSlotPayloadBytes = kMaxSlotBytes - kCanaryBytes;

constexpr size_t get_size_class(size_t bytes) {
  const size_t last_offset = std::max(bytes + kCanaryBytes, kMinSlotBytes) - 1;
  if (last_offset < 512) return (last_offset / 16) - 1;
  const size_t exponent = std::bit_width(last_offset) - 1;
  return 31 + (4 * (exponent - 9)) + ((last_offset >> (exponent - 2)) & 3);
}

inline constexpr size_t kSizeClassCount = get_size_class(kMaxSlotPayloadBytes) + 1;

inline constexpr auto kSlotSizes = [] {
  std::array<uint32_t, kSizeClassCount> sizes{};
  for (uint32_t size = kMinSlotBytes; size <= kMaxSlotBytes; size += 16) {
    sizes[get_size_class(size - kCanaryBytes)] = size;
  }
  return sizes;
}();

// Spans are aligned to kSpanUnitBytes, so a slot is aligned to every power of two that divides its size.
constexpr size_t get_aligned_size_class(size_t bytes, size_t alignment) {
  size_t size_class = get_size_class(bytes);
  while (kSlotSizes[size_class] % alignment != 0) ++size_class;
  return size_class;
}

constexpr size_t get_span_unit_count(size_t size_class) { return kSlotSizes[size_class] <= 4096 ? 1 : 8; }

}  // namespace whofreed::agent::heap
