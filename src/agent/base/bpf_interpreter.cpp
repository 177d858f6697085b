#include "agent/base/bpf_interpreter.h"

#include <array>
#include <optional>

namespace whofreed::agent::inline base {
namespace {

std::optional<uint32_t> apply_bpf_operation(unsigned operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right == 0 ? std::nullopt : std::optional(left / right);
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << (right % 32);
    case BPF_RSH:
      return left >> (right % 32);
    case BPF_NEG:
      return -left;
    default:
      return std::nullopt;
  }
}

uint32_t compute_jump_offset(const sock_filter& instruction, uint32_t left, uint32_t right) {
  const auto select_offset = [&](bool condition) { return condition ? instruction.jt : instruction.jf; };
  switch (BPF_OP(instruction.code)) {
    case BPF_JEQ:
      return select_offset(left == right);
    case BPF_JGT:
      return select_offset(left > right);
    case BPF_JGE:
      return select_offset(left >= right);
    case BPF_JSET:
      return select_offset((left & right) != 0);
    default:
      return instruction.k;
  }
}

uint32_t load_bpf_value(const sock_filter& instruction, std::span<const uint32_t> words,
                        uint32_t memory_word) {
  switch (BPF_MODE(instruction.code)) {
    case BPF_ABS:
      return words[(instruction.k / sizeof(uint32_t)) % words.size()];
    case BPF_LEN:
      return words.size_bytes();
    case BPF_MEM:
      return memory_word;
    default:
      return instruction.k;
  }
}

}  // namespace

uint32_t run_bpf_program(std::span<const sock_filter> program, std::span<const uint32_t> words) {
  uint32_t accumulator = 0;
  uint32_t index_register = 0;
  std::array<uint32_t, BPF_MEMWORDS> memory{};
  for (size_t pc = 0; pc < program.size(); ++pc) {
    const sock_filter& instruction = program[pc];
    const uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? index_register : instruction.k;
    uint32_t& memory_word = memory[instruction.k % memory.size()];
    switch (BPF_CLASS(instruction.code)) {
      case BPF_LD:
        accumulator = load_bpf_value(instruction, words, memory_word);
        break;
      case BPF_LDX:
        index_register = load_bpf_value(instruction, words, memory_word);
        break;
      case BPF_ST:
        memory_word = accumulator;
        break;
      case BPF_STX:
        memory_word = index_register;
        break;
      case BPF_ALU:
        if (const auto result = apply_bpf_operation(BPF_OP(instruction.code), accumulator, operand)) {
          accumulator = *result;
          break;
        }
        return 0;
      case BPF_JMP:
        pc += compute_jump_offset(instruction, accumulator, operand);
        break;
      case BPF_RET:
        return BPF_RVAL(instruction.code) == BPF_A ? accumulator : instruction.k;
      default:  // TAX or TXA
        accumulator = index_register = BPF_MISCOP(instruction.code) == BPF_TAX ? accumulator : index_register;
    }
  }
  return 0;
}

}  // namespace whofreed::agent::inline base
