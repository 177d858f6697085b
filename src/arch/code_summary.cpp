#include "arch/code_summary.h"

#include <Zydis/Zydis.h>

#include <algorithm>

namespace whofreed::arch {

CodeSummary summarize_code(std::span<const uint8_t> code, uint64_t start_address) {
  CodeSummary summary{.normalized_bytes = {code.begin(), code.end()}};
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  for (size_t offset = 0; ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
           &decoder, nullptr, code.subspan(offset).data(), code.size() - offset, &instruction));
       offset += instruction.length) {
    const uint64_t next_address = start_address + offset + instruction.length;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL) summary.return_addresses.push_back(next_address);
    if ((instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) == 0) continue;
    const auto clear_field = [&](const auto& field) {
      std::ranges::fill(std::span(summary.normalized_bytes).subspan(offset + field.offset, field.size / 8),
                        0);
    };
    if (instruction.raw.imm[0].is_relative != 0) {
      clear_field(instruction.raw.imm[0]);
      const uint64_t target = next_address + instruction.raw.imm[0].value.s;
      if (instruction.mnemonic != ZYDIS_MNEMONIC_CALL && target - start_address >= code.size())
        summary.tail_call_targets.push_back(target);
    } else {
      clear_field(instruction.raw.disp);
      summary.referenced_addresses.push_back(next_address + instruction.raw.disp.value);
    }
  }
  return summary;
}

}  // namespace whofreed::arch
