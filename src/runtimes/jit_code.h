// Describes code that a runtime generated, which is outside every module.
#pragma once

#include <cstdint>

#include "arch/unwind_rule.h"

namespace whofreed::runtimes {

// Identifies one JIT frame, even after the runtime has discarded its code.
struct JitLocation {
  uint64_t pc = 0;          // the bytecode address in an interpreted frame
  uint64_t method = 0;      // the runtime's method object, or 0 if `pc` alone identifies the frame
  uint32_t compile_id = 0;  // distinguishes compilations that reuse an address; 0 in an interpreted frame
  uint32_t padding = 0;
};

// The offsets below the frame pointer in a frame whose rule is UnwindRule::kInterpreted.
struct InterpretedFrameLayout {
  uintptr_t caller_sp_offset;
  uintptr_t method_offset;
  uintptr_t bytecode_offset;
};

struct JitCode {
  // Code that no runtime describes is assumed to maintain a frame pointer.
  arch::UnwindRule rule{arch::UnwindRule::kFpRelative, 2, 2};
  JitLocation location;
  const InterpretedFrameLayout* interpreted_layout = nullptr;  // non-null if `rule` is kInterpreted
};

}  // namespace whofreed::runtimes
