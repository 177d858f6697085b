// The interface of a runtime whose generated code needs more than a frame pointer and an address to be
// unwound and identified. The runtime registers it in src/runtimes/NAME/agent.
#pragma once

#include <cstdint>
#include <optional>

#include "agent/base/registry.h"
#include "runtimes/jit_code.h"

namespace whofreed::agent::jit {

// Both are called inside an allocation or a signal handler, on a miss in the unwind rule cache.
struct JitUnwinder {
  // Returns whether `pc` is known to be in the runtime's generated code. Takes no lock.
  bool (*contains_address)(uintptr_t pc);
  // Returns nullopt if the runtime did not generate the code at `pc`.
  std::optional<runtimes::JitCode> (*describe_code)(uintptr_t pc);
};

WHOFREED_DECLARE_REGISTRY(jit_unwinders, const JitUnwinder)
#define WHOFREED_REGISTER_JIT_UNWINDER(unwinder) \
  WHOFREED_REGISTER(jit_unwinders, const ::whofreed::agent::jit::JitUnwinder, unwinder)

}  // namespace whofreed::agent::jit
