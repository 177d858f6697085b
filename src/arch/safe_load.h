// A load that returns 0 instead of faulting, at the cost of an ordinary load.
//
// Each use adds a FixupEntry to a dedicated section. The agent's fault handler looks up the faulting
// instruction in that section and resumes after it.
#pragma once

#include <cstdint>
#include <span>

namespace whofreed::arch {

struct FixupEntry {
  // Each offset is relative to the address of its own field.
  int32_t load_offset;
  int32_t resume_offset;
};

}  // namespace whofreed::arch

extern "C" [[gnu::visibility("hidden")]] const whofreed::arch::FixupEntry __start_whofreed_fixups[];
extern "C" [[gnu::visibility("hidden")]] const whofreed::arch::FixupEntry __stop_whofreed_fixups[];

namespace whofreed::arch {

template <class T = uint64_t>
[[gnu::always_inline]] inline T safe_load(uintptr_t address) {
  T value = 0;
  // The "?" flag puts the entry in the section group of the inline function that contains the load.
  asm volatile(
      "1: mov %1, %0\n2:\n"
      ".pushsection whofreed_fixups,\"a?\",@progbits\n.balign 4\n.long 1b-., 2b-.\n.popsection"
      : "+r"(value)
      : "m"(*reinterpret_cast<const T*>(address)));
  return value;
}

// Returns the address at which to resume after a fault at `pc`, or 0 if `pc` is not a safe_load.
inline uintptr_t find_fixup_address(uintptr_t pc) {
  const auto resolve_offset = [](const int32_t& field) {
    return reinterpret_cast<uintptr_t>(&field) + field;
  };
  for (const FixupEntry& entry : std::span(+__start_whofreed_fixups, +__stop_whofreed_fixups)) {
    if (resolve_offset(entry.load_offset) == pc) return resolve_offset(entry.resume_offset);
  }
  return 0;
}

}  // namespace whofreed::arch
