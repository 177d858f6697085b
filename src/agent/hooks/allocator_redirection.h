// Redirects a module's calls of its bundled allocator to intercept_allocator_call.
#pragma once

#include "agent/base/elf_image.h"

namespace whofreed::agent::hooks {

// Returns whether every allocator that the supervisor found in `image` is now redirected. Asks the supervisor
// once for each module. `image` must be relocated. Requires LockId::kImports.
bool redirect_bundled_allocators(const ElfImage& image);

}  // namespace whofreed::agent::hooks
