#include "arch/instruction.h"

#include <gtest/gtest.h>

namespace whofreed {
namespace {

TEST(InstructionDecoder, ComputesEffectiveAddressesOfMemoryOperands) {
  arch::Registers registers;
  registers.values[0] = 0x1000;  // rax
  registers.values[2] = 3;       // rcx
  const auto store_accesses =
      arch::decode_accesses(std::array<uint8_t, 4>{0x89, 0x54, 0x88, 0x10}, registers);
  ASSERT_EQ(store_accesses.size(), 1);
  EXPECT_EQ(std::tuple(store_accesses[0].type, store_accesses[0].address, store_accesses[0].byte_count),
            std::tuple(arch::MemoryAccess::kWrite, 0x101c, 4));
  EXPECT_TRUE(
      arch::decode_accesses(std::array<uint8_t, 3>{0xff, 0x50, 0x08}, registers).at(0).loads_branch_target);
  EXPECT_TRUE(arch::decode_accesses(std::array<uint8_t, 4>{0x48, 0x8d, 0x50, 0x08}, registers).empty());
}

}  // namespace
}  // namespace whofreed
