// Lowers CPython's garbage collection threshold and thread switch interval. The interpreter still collects
// and switches only at its own safe points, and never collects while the program has disabled the collector.
#pragma once

#include "agent/cpython/api.h"

namespace whofreed::agent::cpython {

// Requires the GIL.
void enable_interpreter_stress(Object gc_module);

}  // namespace whofreed::agent::cpython
