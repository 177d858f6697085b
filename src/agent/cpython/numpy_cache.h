// With --exact, disables NumPy's cache of small array buffers, whose reuse the heap cannot observe.
#pragma once

#include <cstdint>
#include <string_view>

#include "agent/base/elf_image.h"

namespace whofreed::agent::cpython::numpy {

// From 1.22, NumPy publishes its allocator in a capsule. Returns a PyCapsule_New hook that patches that
// allocator, or 0 if `name` needs no hook.
uintptr_t get_capsule_hook(std::string_view name, uintptr_t original_address);

// Older versions have only a function with hidden visibility, which the supervisor may find in the symbol
// table. Patches that function.
void on_extension_load(const ElfImage& extension);

}  // namespace whofreed::agent::cpython::numpy
