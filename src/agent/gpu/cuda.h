// Logs the calls of the CUDA driver API, whichever runtime makes them.
#pragma once

#include "agent/base/elf_image.h"
#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu::cuda {

// `name` is an exported symbol, with its suffixes such as _v2 and _ptsz.
bool is_intercepted(std::string_view name);
// Returns the stub for the function `name` at `target` in `library`.
Word bind_function(const ElfImage& library, std::string_view name, Word target);

}  // namespace whofreed::agent::gpu::cuda
