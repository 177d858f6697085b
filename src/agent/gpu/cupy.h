// Observes CuPy's device and pinned memory pools.
#pragma once

namespace whofreed::agent::gpu::cupy {

// Intercepts the pools of the CuPy modules that have been imported. Requires the GIL.
void intercept_python_objects();

}  // namespace whofreed::agent::gpu::cupy
