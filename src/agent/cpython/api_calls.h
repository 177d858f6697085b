// Redirects the C API calls of extensions and embedders through trampolines that check for the GIL.
#pragma once

#include "agent/base/elf_image.h"

namespace whofreed::agent::cpython {

// Hooks the loaded modules, and enables hooking of each extension that the interpreter loads later.
void enable_python_call_hooks();
// Modules that load from now on are not hooked until enable_python_call_hooks is called again.
void disable_python_call_hooks();

bool are_python_call_hooks_enabled();

// Hooks `image` and its dependencies. Does nothing before enable_python_call_hooks.
void install_python_call_hooks(const ElfImage& image);
}  // namespace whofreed::agent::cpython
