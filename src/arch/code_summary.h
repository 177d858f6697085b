// Reduces x86-64 machine code to what does not depend on its address, so that two copies can be compared.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace whofreed::arch {

struct CodeSummary {
  std::vector<uint8_t> normalized_bytes;       // with zeros for branch and RIP-relative displacements
  std::vector<uint64_t> referenced_addresses;  // of the RIP-relative operands
  std::vector<uint64_t> return_addresses;      // of the calls
  std::vector<uint64_t> tail_call_targets;     // of the direct jumps that leave the code
};

// `code` must start at an instruction, which is located at `start_address`.
CodeSummary summarize_code(std::span<const uint8_t> code, uint64_t start_address);

}  // namespace whofreed::arch
