// Implements --shield: defers a finalizer's release of a handle until no call can still be using it, if the
// contract declares that the release only frees memory. Reports the uses of released handles.
#pragma once

#include "agent/contracts/contract_calls.h"
#include "arch/call_trampolines.h"

namespace whofreed::agent::contracts::shield {

// Returns whether the call should run now.
bool on_call_entry(const ContractTrampoline& trampoline, arch::TrampolineCallFrame& call);
// Not called if the trampoline jumped to the function, nor after an exception or a longjmp.
void on_call_exit(const ContractTrampoline& trampoline, const arch::TrampolineCallFrame& call,
                  uint64_t result);

}  // namespace whofreed::agent::contracts::shield
