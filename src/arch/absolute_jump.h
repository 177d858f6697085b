// Machine code for redirecting a function by overwriting its entry.
#pragma once

#include <array>
#include <cstdint>

namespace whofreed::arch {

// Returns code that jumps to `target`, for patching a function entry: `jmp *2(%rip)`, two padding bytes and
// the address.
constexpr std::array<uint64_t, 2> encode_absolute_jump(uintptr_t target) {
  return {0xcccc'0000'0002'25ff, target};
}

}  // namespace whofreed::arch
