// Observes PyTorch's caching allocators for device and pinned memory.
#pragma once

#include "agent/base/elf_image.h"
#include "agent/base/got_patcher.h"
#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu::pytorch {

// Returns the stub for `import` of `image`, or 0.
Word redirect_import(const ElfImage& image, const ImportEntry& import);

// Intercepts the allocator objects that `image` defines. Its constructors must have run.
void intercept_allocators(const ElfImage& image);

// Intercepts the functions of torch._C, if it has been imported. Requires the GIL.
void intercept_python_objects();

}  // namespace whofreed::agent::gpu::pytorch
