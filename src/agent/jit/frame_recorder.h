// Creates unwind rules and depot records for frames of generated code. agent/thread/runtime.h documents
// these functions.
#pragma once

#include <cstdint>

#include "agent/thread/runtime.h"
#include "runtimes/jit_code.h"

namespace whofreed::agent::jit {

bool has_jit_compiler();
bool is_known_jit_address(uintptr_t pc);
runtime::JitFrame intern_jit_frame(uintptr_t pc);
runtimes::InterpretedFrameLayout get_interpreted_frame_layout();
protocol::DepotId intern_interpreted_frame(uintptr_t method, uintptr_t bytecode);

}  // namespace whofreed::agent::jit
