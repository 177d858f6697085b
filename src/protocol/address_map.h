// The layout of the agent's data in the target's address space.
//
// No address space is reserved in advance, so `ulimit -v` and core files count only the memory in use. The
// map is far from the kernel's mmap area, and is divided into windows so that an address alone identifies its
// block.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "protocol/blocks.h"

namespace whofreed::protocol {

inline constexpr size_t kKiB = size_t{1} << 10;
inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr size_t kGiB = size_t{1} << 30;

inline constexpr unsigned kWindowBits = 38;
inline constexpr size_t kWindowBytes = size_t{1} << kWindowBits;

// The size of every span is a multiple of this.
inline constexpr size_t kSpanUnitBytes = 32 * kKiB;

// The page classes are 1 to 8 pages, then four classes per power of two, up to kWindowBytes.
inline constexpr size_t kPageClassCount = 100;
inline constexpr auto kPageStrides = [] {
  std::array<size_t, kPageClassCount> strides{};
  size_t page_count = 0;
  size_t step = 1;
  for (size_t& stride : strides) {
    if (page_count == 8 * step) step *= 2;
    page_count += step;
    stride = page_count * arch::kPageSize;
  }
  return strides;
}();
static_assert(kPageStrides.back() == kWindowBytes);

constexpr size_t find_page_class(size_t byte_count) {
  return std::ranges::lower_bound(kPageStrides, byte_count) - kPageStrides.begin();
}

// Classes below this index hold small guarded blocks. The others hold large blocks.
inline constexpr size_t kFirstLargeClass = find_page_class(64 * kKiB) + 1;

constexpr size_t get_page_class_capacity(size_t page_class) {
  return std::min(kWindowBytes / kPageStrides[page_class], kGiB / sizeof(PageRecord));
}

struct AddressMap {
  static constexpr uintptr_t kMinBase = 0x3000'0000'0000;
  static constexpr size_t kBaseAlignment = 2 * kMiB;
  static constexpr size_t kBaseCandidateCount = size_t{1} << 16;
  static constexpr size_t kDepotBytes = 256 * kMiB;

  uintptr_t base = 0;

  static constexpr bool is_valid_base(uintptr_t address) {
    return address % kBaseAlignment == 0 && address - kMinBase < kBaseCandidateCount * kBaseAlignment;
  }

  // The first window contains the metadata tables.
  [[nodiscard]] constexpr uintptr_t get_state_address() const { return base; }
  [[nodiscard]] constexpr uintptr_t get_depot_address() const { return base + kGiB; }
  [[nodiscard]] constexpr uintptr_t get_spans_address() const { return base + (2 * kGiB); }
  [[nodiscard]] constexpr uintptr_t get_copy_ring_address() const { return base + (3 * kGiB); }
  [[nodiscard]] constexpr uintptr_t get_depot_index_address() const { return base + (4 * kGiB); }
  [[nodiscard]] constexpr uintptr_t get_deferred_releases_address() const { return base + (7 * kGiB); }
  [[nodiscard]] constexpr uintptr_t get_thread_states_address() const { return base + (8 * kGiB); }
  [[nodiscard]] constexpr uintptr_t get_page_records_address(size_t page_class) const {
    return base + ((128 + page_class) * kGiB);
  }
  [[nodiscard]] constexpr uintptr_t get_slot_records_address() const { return base + kWindowBytes; }
  [[nodiscard]] constexpr uintptr_t get_slots_address() const { return base + (2 * kWindowBytes); }
  [[nodiscard]] constexpr uintptr_t get_pages_address(size_t page_class) const {
    return base + ((3 + page_class) * kWindowBytes);
  }

  [[nodiscard]] constexpr bool contains(uintptr_t address) const {
    return address - base < (3 + kPageClassCount) * kWindowBytes;
  }
  [[nodiscard]] constexpr bool is_in_page_windows(uintptr_t address) const {
    return address - get_pages_address(0) < kPageClassCount * kWindowBytes;
  }
  [[nodiscard]] constexpr size_t get_page_class(uintptr_t address) const {
    return (address - get_pages_address(0)) >> kWindowBits;
  }
  [[nodiscard]] constexpr size_t get_page_slot_index(uintptr_t address) const {
    return ((address - base) % kWindowBytes) / kPageStrides[get_page_class(address)];
  }
};

static_assert(AddressMap{AddressMap::kMinBase +
                         (AddressMap::kBaseCandidateCount * AddressMap::kBaseAlignment)}
                  .get_pages_address(kPageClassCount) < uintptr_t{1} << arch::kAddressBits);

}  // namespace whofreed::protocol
