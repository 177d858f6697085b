#include "arch/instruction.h"

#include <Zydis/Zydis.h>

#include <algorithm>

namespace whofreed::arch {
namespace {

unsigned to_dwarf_register(ZydisRegister zydis_register) {
  constexpr std::array kRegistersInDwarfOrder{
      ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RSI,
      ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,
      ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14,
      ZYDIS_REGISTER_R15, ZYDIS_REGISTER_RIP};
  return std::ranges::find(kRegistersInDwarfOrder, zydis_register) - kRegistersInDwarfOrder.begin();
}

uint64_t get_register_value(ZydisRegister zydis_register, const Registers& registers) {
  return to_dwarf_register(zydis_register) < registers.values.size()
             ? registers.values.at(to_dwarf_register(zydis_register))
             : 0;
}

using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;

bool decode_instruction(std::span<const uint8_t> code, ZydisDecodedInstruction& instruction,
                        Operands& operands) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, operands.data()));
}

}  // namespace

std::vector<AddressLoad> find_address_loads(std::span<const uint8_t> code, uint64_t start_address) {
  std::vector<AddressLoad> loads;
  for (size_t offset = 0; offset < code.size(); ++offset) {
    ZydisDecodedInstruction instruction;
    Operands operands{};
    if (!decode_instruction(code.subspan(offset), instruction, operands) ||
        operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
      continue;
    const bool is_move = instruction.mnemonic == ZYDIS_MNEMONIC_MOV;
    if (!is_move && instruction.mnemonic != ZYDIS_MNEMONIC_LEA) continue;
    const unsigned destination_register = to_dwarf_register(
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[0].reg.value));
    if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
      loads.push_back({start_address + offset, operands[1].imm.value.u, destination_register});
    if (operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY && operands[1].mem.base == ZYDIS_REGISTER_RIP)
      loads.push_back({start_address + offset,
                       start_address + offset + instruction.length + operands[1].mem.disp.value,
                       destination_register, is_move});
  }
  return loads;
}

std::vector<MemoryAccess> decode_accesses(std::span<const uint8_t> code, const Registers& registers) {
  ZydisDecodedInstruction instruction;
  Operands operands{};
  if (!decode_instruction(code, instruction, operands)) return {};
  const bool is_branch =
      instruction.mnemonic == ZYDIS_MNEMONIC_CALL || instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
  std::vector<MemoryAccess> accesses;
  for (const ZydisDecodedOperand& operand : std::span(operands.data(), instruction.operand_count)) {
    const bool is_branch_target = is_branch && operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_branch_target) {
      const uint64_t target = get_register_value(operand.reg.value, registers);
      accesses.push_back({.type = MemoryAccess::kJump, .address = target, .byte_count = 1, .base = target});
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) continue;
    MemoryAccess access{.type = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0
                                    ? MemoryAccess::kWrite
                                    : MemoryAccess::kRead,
                        .byte_count = std::max<size_t>(operand.size / 8, 1),
                        .base = get_register_value(operand.mem.base, registers),
                        .index = get_register_value(operand.mem.index, registers),
                        .loads_branch_target = is_branch_target};
    access.address = access.base + (access.index * operand.mem.scale) + operand.mem.disp.value;
    if (operand.mem.base == ZYDIS_REGISTER_RIP) access.address += instruction.length;
    accesses.push_back(access);
  }
  return accesses;
}

}  // namespace whofreed::arch
