// Hooks extensions' deallocation calls, to detect repeated deallocation, deallocation of a static object, and
// deallocation onto an extension's own free list.
#pragma once

#include <cstdint>
#include <string_view>

namespace whofreed::agent::cpython {

// Returns the hook that an extension should call instead of the C API function `name`, which is at
// `original_address`. Returns 0 if that function has no hook.
uintptr_t get_dealloc_hook(std::string_view name, uintptr_t original_address);

}  // namespace whofreed::agent::cpython
