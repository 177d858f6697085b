// Machine code for redirecting direct branches while other threads may execute them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace whofreed::arch {

// The distance that a 32-bit displacement reaches.
inline constexpr uintptr_t kMaxBranchDistance = INT32_MAX;

// Jumps to `target` with `context` as the fifth argument.
struct ContextThunk {
  // `mov 9(%rip), %r8`, `jmp *11(%rip)` and padding.
  std::array<uint8_t, 16> code{0x4c, 0x8b, 0x05, 9, 0, 0, 0, 0xff, 0x25, 11, 0, 0, 0, 0xcc, 0xcc, 0xcc};
  const void* context = nullptr;
  uintptr_t target = 0;
};
static_assert(sizeof(ContextThunk) == 32);

// `instruction_end` follows a branch with a 32-bit displacement.
inline uintptr_t read_branch_target(uintptr_t instruction_end) {
  int32_t displacement = 0;
  std::memcpy(&displacement, reinterpret_cast<const void*>(instruction_end - sizeof displacement),
              sizeof displacement);
  return instruction_end + displacement;
}

// Stores `value` with one instruction, which is atomic within a cache line whatever the alignment.
template <class T>
void store_code(uintptr_t address, T value) {
  asm volatile("xchg %0, (%1)" : "+q"(value) : "r"(address) : "memory");
}

// Retargets the writable branch in [`start`, `end`). If its displacement spans two cache lines, then the
// instruction is a jump to itself until all of its other bytes have been written.
inline void write_branch_target(uintptr_t start, uintptr_t end, uintptr_t target) {
  constexpr uintptr_t kCacheLineBytes = 64;
  constexpr uint16_t kJumpToSelf = 0xfeeb;
  const auto displacement = static_cast<uint32_t>(target - end);
  const uintptr_t displacement_address = end - sizeof displacement;
  if (displacement_address / kCacheLineBytes == (end - 1) / kCacheLineBytes) {
    store_code(displacement_address, displacement);
    return;
  }
  std::array<uint8_t, 16> instruction{};
  std::memcpy(instruction.data(), reinterpret_cast<const void*>(start), displacement_address - start);
  std::memcpy(&instruction[displacement_address - start], &displacement, sizeof displacement);
  store_code(start, kJumpToSelf);
  for (uintptr_t offset = sizeof kJumpToSelf; offset < end - start; ++offset)
    store_code(start + offset, instruction[offset]);
  store_code(start, static_cast<uint16_t>(instruction[0] | (instruction[1] << 8)));
}

}  // namespace whofreed::arch
