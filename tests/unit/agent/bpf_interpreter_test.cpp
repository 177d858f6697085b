#include "agent/base/bpf_interpreter.h"

#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace whofreed::agent {
namespace {

uint32_t run_with_input(const std::vector<sock_filter>& program, uint32_t input) {
  return run_bpf_program(program, std::array<uint32_t, 2>{0, input});
}

TEST(BpfInterpreter, ComputesWithBothRegistersAndMemory) {
  const std::vector<sock_filter> program{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4), BPF_STMT(BPF_ALU | BPF_AND, 0xf), BPF_STMT(BPF_ST, 3),
      BPF_STMT(BPF_ALU | BPF_LSH, 4),        BPF_STMT(BPF_MISC | BPF_TAX, 0),  BPF_STMT(BPF_LD | BPF_MEM, 3),
      BPF_STMT(BPF_ALU | BPF_OR | BPF_X, 0), BPF_STMT(BPF_RET | BPF_A, 0)};
  EXPECT_EQ(run_with_input(program, 0x1237), 0x77U);
}

TEST(BpfInterpreter, ComparesWithoutSign) {
  const std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
                                         BPF_JUMP(BPF_JMP | BPF_JGT, 5, 0, 1), BPF_STMT(BPF_RET, 1),
                                         BPF_STMT(BPF_RET, 2)};
  EXPECT_EQ(run_with_input(program, UINT32_MAX), 1U);
  EXPECT_EQ(run_with_input(program, 5), 2U);
}

TEST(BpfInterpreter, InvalidProgramReturnsZero) {
  EXPECT_EQ(run_with_input({BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0), BPF_STMT(BPF_RET, 1)}, 0), 0U);
  EXPECT_EQ(run_with_input({BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), BPF_STMT(BPF_RET, 1)}, 0), 0U);
}

}  // namespace
}  // namespace whofreed::agent
