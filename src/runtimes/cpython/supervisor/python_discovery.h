// Locates the CPython interpreter in a process that has no agent.
#pragma once

#include "protocol/process_state.h"
#include "runtimes/cpython/structs.h"
#include "target/mappings.h"
#include "target/unwinder.h"

namespace whofreed::target {

// `minor_version` of the result is 0 if there is no interpreter. A nonzero version may have no known layout.
protocol::Interpreter discover_python(const Memory& memory, const Mappings& mappings, Unwinder& unwinder);

// Returns null if the version of `python` is unsupported, or if its own offsets differ from the known layout.
const cpython::Layout* find_verified_layout(const Memory& memory, const protocol::Interpreter& python);

}  // namespace whofreed::target
