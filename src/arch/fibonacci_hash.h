// The multiplicative hash function used by the hash tables.
#pragma once

#include <cstdint>

namespace whofreed::arch {

// Multiplies `word` by 2^64 divided by the golden ratio. Use the high bits of the result: only they depend on
// all bits of `word`.
constexpr uint64_t compute_fibonacci_hash(uint64_t word) { return word * 0x9e37'79b9'7f4a'7c15; }

}  // namespace whofreed::arch
