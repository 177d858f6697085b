// The x86-64 register file, indexed by DWARF register number.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"

namespace whofreed::arch {

inline constexpr size_t kStackRedZoneBytes = 128;

inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr unsigned kGeneralRegisterCount = 16;
inline constexpr std::array<unsigned, 6> kFunctionArgumentRegisters{5, 4, 1, 2, 8, 9};
inline constexpr std::array<unsigned, 6> kSystemCallArgumentRegisters{5, 4, 1, 10, 8, 9};

struct Registers {
  std::array<uint64_t, kProgramCounter + 1> values{};

  [[nodiscard]] uint64_t get_pc() const { return values[kProgramCounter]; }
  [[nodiscard]] uint64_t get_sp() const { return values[kStackPointer]; }
};

static_assert(sizeof(Registers) == 136, "capture_registers and the protocol depend on this layout");

// Stores the registers that unwinding needs in `out`. They are valid until the calling function returns.
[[gnu::always_inline]] inline void capture_registers(Registers& out) {
  asm volatile(
      "movq %%rbx, 24(%0)\n movq %%rbp, 48(%0)\n movq %%rsp, 56(%0)\n movq %%r12, 96(%0)\n"
      "movq %%r13, 104(%0)\n movq %%r14, 112(%0)\n movq %%r15, 120(%0)\n"
      "leaq 0(%%rip), %%rax\n movq %%rax, 128(%0)"
      :
      : "r"(out.values.data())
      : "rax", "memory");
}

}  // namespace whofreed::arch
