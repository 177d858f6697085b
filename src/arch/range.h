// A half-open range of addresses.
#pragma once

#include <cstdint>

namespace whofreed::arch {

struct Range {
  uintptr_t start;
  uint64_t size;

  [[nodiscard]] constexpr bool contains(uintptr_t address) const { return address - start < size; }
  [[nodiscard]] constexpr uintptr_t end() const { return start + size; }
};

}  // namespace whofreed::arch
