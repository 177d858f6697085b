#include "arch/code_references.h"

#include <Zydis/Zydis.h>
#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cstring>

namespace whofreed::arch {
namespace {

constexpr size_t kScanBlockBytes = sizeof(__m128i);
// A block, the second byte of its last pattern, and that pattern's displacement.
constexpr size_t kScanWindowBytes = kScanBlockBytes + 1 + sizeof(int32_t);

// Bit N is set if a displacement may start at `window[N + 2]`: after `call` or `jmp`, after a conditional
// jump, or after `mov`, `lea` or opcode 0xff with a RIP-relative ModRM byte.
[[gnu::always_inline]] inline unsigned match_displacement_prefixes(const uint8_t* window) {
  using Bytes [[gnu::vector_size(kScanBlockBytes), gnu::aligned(1), gnu::may_alias]] = uint8_t;
  const Bytes first = *reinterpret_cast<const Bytes*>(window);
  const Bytes second = *reinterpret_cast<const Bytes*>(window + 1);
  const auto matches = ((second & 0xfe) == 0xe8) | ((first == 0x0f) & ((second & 0xf0) == 0x80)) |
                       (((first == 0x8b) | (first == 0x8d) | (first == 0xff)) & ((second & 0xc7) == 0x05));
  return _mm_movemask_epi8(reinterpret_cast<__m128i>(matches));
}

}  // namespace

std::vector<uint64_t> scan_for_references(std::span<const uint8_t> code, uint64_t start_address,
                                          std::span<const uint64_t> sorted_targets) {
  // A library has millions of branches, and this filter rejects nearly all of them without a search.
  constexpr size_t kFilterBits = size_t{1} << 18;
  std::bitset<kFilterBits> filter;
  for (const uint64_t target : sorted_targets) filter.set(target % kFilterBits);
  std::vector<uint64_t> addresses;
  const auto scan_window = [&](const uint8_t* window, uint64_t window_address) {
    for (unsigned mask = match_displacement_prefixes(window); mask != 0; mask &= mask - 1) {
      const int offset = std::countr_zero(mask) + 2;
      int32_t displacement = 0;
      std::memcpy(&displacement, window + offset, sizeof displacement);
      const uint64_t target = window_address + offset + sizeof displacement + displacement;
      if (filter[target % kFilterBits] && std::ranges::binary_search(sorted_targets, target))
        addresses.push_back(window_address + offset);
    }
  };
  // The padded copies cover a branch at the first byte, and the last incomplete windows.
  const auto scan_padded_window = [&](size_t offset, size_t padding) {
    std::array<uint8_t, kScanWindowBytes> window{};
    std::copy_n(code.data() + offset, std::min(window.size() - padding, code.size() - offset),
                &window[padding]);
    scan_window(window.data(), start_address + offset - padding);
  };
  scan_padded_window(0, 1);
  size_t offset = 0;
  for (const size_t size = code.size(); offset + kScanWindowBytes <= size; offset += kScanBlockBytes)
    scan_window(code.data() + offset, start_address + offset);
  for (; offset < code.size(); offset += kScanBlockBytes) scan_padded_window(offset, 0);
  return addresses;
}

std::vector<CodeReference> decode_references(std::span<const uint8_t> code, uint64_t start_address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::vector<CodeReference> references;
  for (size_t offset = 0; offset < code.size();) {
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, &code[offset], code.size() - offset,
                                                    &instruction))) {
      ++offset;
      continue;
    }
    CodeReference reference{.address = start_address + offset, .length = instruction.length};
    offset += instruction.length;
    if ((instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) == 0) continue;
    if (const auto& immediate = instruction.raw.imm[0]; immediate.is_relative != 0) {
      reference.target = start_address + offset + immediate.value.s;
      if (immediate.size == 32) reference.type = CodeReference::kBranch;
    } else {
      reference.target = start_address + offset + instruction.raw.disp.value;
      if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL || instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
        reference.type = CodeReference::kIndirectBranch;
    }
    references.push_back(reference);
  }
  return references;
}

}  // namespace whofreed::arch
