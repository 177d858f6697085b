// Where a call stores its return address and the frame pointer of its caller.
#pragma once

#include <cstdint>

#include "arch/registers.h"

namespace whofreed::arch {

// The frame pointer holds the address of one of these.
struct FrameRecord {
  uint64_t saved_frame_pointer;
  uint64_t return_address;
};

inline constexpr uint64_t kStackAlignment = 16;

// `cfa` is the canonical frame address: the stack pointer before the call.
constexpr uint64_t get_frame_record_address(uint64_t cfa) { return cfa - sizeof(FrameRecord); }
constexpr uint64_t get_return_address_slot(uint64_t cfa) { return cfa - kWordSize; }

// Returns the caller's registers, given those at the first instruction of the callee. The program counter is
// within the call instruction.
template <class Reader>
Registers unwind_function_entry(const Reader& memory, Registers registers) {
  registers.values[kProgramCounter] = memory.template read<uint64_t>(registers.get_sp()) - 1;
  registers.values[kStackPointer] += kWordSize;
  return registers;
}

}  // namespace whofreed::arch
