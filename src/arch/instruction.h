// Decodes x86-64 instructions to find the addresses that they use.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "arch/registers.h"

namespace whofreed::arch {

inline constexpr size_t kMaxInstructionLength = 15;
inline constexpr uint16_t kSystemCallOpcode = 0x050f;

struct MemoryAccess {
  enum Type : uint8_t { kRead, kWrite, kJump };

  Type type = kRead;
  uint64_t address = 0;
  size_t byte_count = 0;
  uint64_t base = 0;  // values of the base and index registers
  uint64_t index = 0;
  bool loads_branch_target = false;  // the word at `address` is a branch target
};

// Returns the accesses of the first instruction in `code`, or an empty vector if it is invalid.
std::vector<MemoryAccess> decode_accesses(std::span<const uint8_t> code, const Registers& registers);

// Returns the target of the call instruction before `return_address`, following a PLT stub. Returns 0 for an
// indirect call.
template <class Reader>
uint64_t find_direct_callee(const Reader& memory, uint64_t return_address) {
  constexpr uint8_t kCallOpcode = 0xe8;
  constexpr uint16_t kIndirectJumpOpcode = 0x25ff;
  const auto resolve_relative_address = [&](uint64_t instruction_end) {
    return instruction_end + memory.template read<int32_t>(instruction_end - 4);
  };
  if (memory.template read<uint8_t>(return_address - 5) != kCallOpcode) return 0;
  const uint64_t target = resolve_relative_address(return_address);
  // A PLT stub may start with `endbr64` and a `bnd` prefix.
  for (const uint64_t jump_address : {target, target + 4, target + 5}) {
    if (memory.template read<uint16_t>(jump_address) == kIndirectJumpOpcode)
      return memory.template read<uint64_t>(resolve_relative_address(jump_address + 6));
  }
  return target;
}

// An instruction that loads an immediate or RIP-relative address into a register.
struct AddressLoad {
  uint64_t instruction_address = 0;
  uint64_t value = 0;
  unsigned destination_register = 0;
  bool is_indirect = false;  // the register receives the word at address `value`
};

// Instruction boundaries are unknown, so this decodes at every offset of `code` and some results are
// spurious.
std::vector<AddressLoad> find_address_loads(std::span<const uint8_t> code, uint64_t start_address);

}  // namespace whofreed::arch
