// Visits each module of a dependency graph once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "agent/base/elf_image.h"

namespace whofreed::agent::inline base {

class ModuleSet {
 public:
  using Visitor = void (*)(const ElfImage& image);

  // Adds `image` and its transitive DT_NEEDED dependencies, and calls `on_added`, with LockId::kImports held,
  // for each that was not in the set. `image` must be relocated, which implies that its dependencies are.
  void add_with_dependencies(const ElfImage& image, Visitor on_added);

  // Empties every set. Call after dlclose: a new module may reuse the link_map address of an unloaded one.
  static void invalidate_all();

 private:
  void add_recursively(const ElfImage& image, Visitor on_added);

  std::array<const link_map*, ElfImage::kMaxObjectCount> modules_{};
  size_t module_count_ = 0;
  uint32_t unload_generation_ = 0;
};

}  // namespace whofreed::agent::inline base
