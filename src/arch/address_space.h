// The word size, the page sizes and the format of a virtual address on x86-64.
#pragma once

#include <cstddef>
#include <cstdint>

namespace whofreed::arch {

inline constexpr size_t kWordSize = 8;
inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kHugePageSize = size_t{2} << 20;
inline constexpr unsigned kAddressBits = 47;
inline constexpr size_t kInstructionAlignment = 1;

// A pointer whose bits from kPointerTagShift up have a value in [kMinPointerTag, kMaxPointerTag] is
// non-canonical in every paging mode.
inline constexpr unsigned kPointerTagShift = 48;
inline constexpr uint64_t kMinPointerTag = 0x0200;
inline constexpr uint64_t kMaxPointerTag = 0xfdff;

// A non-canonical address, such as a tagged pointer, raises a general protection fault, for which the kernel
// reports no fault address.
constexpr bool is_noncanonical(uint64_t address) {
  const uint64_t top_bits = address >> kAddressBits;
  return top_bits != 0 && top_bits != (~uint64_t{0} >> kAddressBits);
}

}  // namespace whofreed::arch
