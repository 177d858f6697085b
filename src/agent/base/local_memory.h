// Reads this process's own memory, where any address may be unmapped. Such bytes read as zeros.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/address_space.h"
#include "arch/safe_load.h"

namespace whofreed::agent::inline base {

// The `Reader` argument of the decoders that the agent shares with the supervisor.
struct LocalMemoryReader {
  template <class T>
  [[nodiscard]] T read(uintptr_t address) const {
    return arch::safe_load<T>(address);
  }
};
inline constexpr LocalMemoryReader kLocalMemory;

// Returns `destination + bytes`.
inline char* safe_copy_bytes(char* destination, uintptr_t source, size_t bytes) {
  size_t i = 0;
  for (; i + arch::kWordSize <= bytes; i += arch::kWordSize) {
    const uint64_t word = arch::safe_load(source + i);
    std::memcpy(destination + i, &word, arch::kWordSize);
  }
  for (; i < bytes; ++i) destination[i] = arch::safe_load<char>(source + i);
  return destination + bytes;
}

}  // namespace whofreed::agent::inline base
