// Bypasses a private allocator's definitions of operator new and operator delete.
#pragma once

#include "agent/base/elf_image.h"

namespace whofreed::agent::hooks {

// Redirects every module's calls from the operators of `allocator` to those of libstdc++, which use malloc.
void bind_operators_to_libstdcxx(const ElfImage& allocator);

}  // namespace whofreed::agent::hooks
