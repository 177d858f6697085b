// Logs OpenCL's commands, with their events and host buffers.
#pragma once

#include "agent/base/elf_image.h"
#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu::opencl {

bool is_intercepted(std::string_view name);
// Returns the stub for the function `name` at `target` in `library`.
Word bind_function(const ElfImage& library, std::string_view name, Word target);

}  // namespace whofreed::agent::gpu::opencl
