// Finds the instructions that refer to an address relative to the program counter.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace whofreed::arch {

// The largest distance between the end of a branch with an 8-bit displacement and its target.
inline constexpr uint64_t kMaxShortBranchDistance = 128;

struct CodeReference {
  enum Type : uint8_t {
    kBranch,          // to `target`; the instruction ends in its 32-bit displacement
    kIndirectBranch,  // to the word at `target`
    kOther,           // a short branch, or a use of the address or of the memory at it
  };

  uint64_t address = 0;
  uint64_t target = 0;
  uint8_t length = 0;
  Type type = kOther;
};

// Returns addresses inside the instructions of `code` that may branch to, load, or take the address of one of
// `sorted_targets` with a 32-bit displacement. It does not decode, so some results are spurious.
std::vector<uint64_t> scan_for_references(std::span<const uint8_t> code, uint64_t start_address,
                                          std::span<const uint64_t> sorted_targets);

// Decodes `code`, which must start at an instruction, and returns its references.
std::vector<CodeReference> decode_references(std::span<const uint8_t> code, uint64_t start_address);

}  // namespace whofreed::arch
