// Stores a depot record, with an unwind rule, for each distinct return address.
#pragma once

#include <cstdint>
#include <optional>

#include "agent/base/registry.h"
#include "agent/stacks/stack_depot.h"
#include "arch/unwind_rule.h"

namespace whofreed::agent::stacks {

// Returns the ReturnAddressRecord for `return_address`. The handle's `payload` is the packed UnwindRule.
depot::RecordHandle intern_return_address(uintptr_t return_address);

// Lets a layer record the frame of one of its trampolines as the function that the trampoline calls.
struct TrampolineFrameRecorder {
  // As intern_return_address, with `rule` as the payload. Returns nullopt to record `pc` as an ordinary
  // frame.
  std::optional<depot::RecordHandle> (*intern_frame)(uintptr_t pc, arch::UnwindRule rule);
};

WHOFREED_DECLARE_REGISTRY(trampoline_frame_recorders, const TrampolineFrameRecorder)
#define WHOFREED_REGISTER_TRAMPOLINE_FRAME_RECORDER(recorder)                                             \
  WHOFREED_REGISTER(trampoline_frame_recorders, const ::whofreed::agent::stacks::TrampolineFrameRecorder, \
                    recorder)

}  // namespace whofreed::agent::stacks
