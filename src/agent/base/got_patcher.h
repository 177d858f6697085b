// Rewrites a module's GOT entries. LD_PRELOAD cannot interpose symbols that the executable defines, because
// it comes first in symbol lookup order, and most interpreters are linked statically into their executable.
#pragma once

#include <cstdint>

#include "agent/base/elf_image.h"

namespace whofreed::agent::inline base {

struct ImportEntry {
  const char* name;
  // Points to the module's own PLT stub until a lazy binding is resolved.
  uintptr_t current_target;
  // The module may also load the GOT entry as a function pointer.
  bool is_address_taken;
  bool is_function;
};

// Called for each imported symbol. Returns the replacement address, or 0 to leave the GOT entry unchanged.
using RedirectCallback = uintptr_t (*)(const ElfImage& image, const ImportEntry& import);

// A module also calls its own exported symbols through the GOT, because they can be interposed.
// kIncludeDefined selects those entries too.
enum class SymbolFilter : uint8_t { kUndefinedOnly, kIncludeDefined };

// Returns the function that `import` of `image` calls, even if its lazy binding is unresolved. Returns 0 if
// the dynamic linker's choice cannot be predicted.
uintptr_t resolve_import_target(const ElfImage& image, const ImportEntry& import);

// `image` must be relocated. Requires LockId::kImports once the process has several threads.
void redirect_imports(const ElfImage& image, RedirectCallback get_replacement,
                      SymbolFilter filter = SymbolFilter::kUndefinedOnly);

}  // namespace whofreed::agent::inline base
