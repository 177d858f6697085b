// The registers of a hook's caller, from which stack capture starts.
#pragma once

#include <cstdint>

namespace whofreed::arch {

// Return the address of a frame's return address, from its canonical frame address or its frame pointer.
constexpr uintptr_t get_return_address_slot(uintptr_t cfa) { return cfa - sizeof cfa; }
constexpr uintptr_t get_return_address_slot_from_fp(uintptr_t fp) { return fp + sizeof fp; }

// Limited to two words so that it is passed in registers and stays valid after the hook's frame is popped.
struct Caller {
  uintptr_t sp;  // the value after the call returns
  uintptr_t fp;

  [[nodiscard]] uintptr_t get_pc() const {
    return *reinterpret_cast<const uintptr_t*>(get_return_address_slot(sp));
  }
};

// Must be called directly from the body of the hook.
[[gnu::always_inline]] inline Caller get_caller() {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  return {.sp = reinterpret_cast<uintptr_t>(frame + 2), .fp = frame[0]};
}

}  // namespace whofreed::arch
