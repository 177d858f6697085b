#include "agent/base/module_set.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "agent/base/lock.h"

namespace whofreed::agent::inline base {
namespace {

constinit std::atomic<uint32_t> unload_generation = 0;

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): each module is entered once
void ModuleSet::add_recursively(const ElfImage& image, Visitor on_added) {
  if (module_count_ == modules_.size() ||
      std::ranges::contains(std::span(modules_.data(), module_count_), image.get_link_map()))
    return;
  modules_[module_count_++] = image.get_link_map();
  on_added(image);
  const auto* string_table = reinterpret_cast<const char*>(image.get_dynamic_address(DT_STRTAB));
  for (const Elf64_Dyn* entry = image.get_link_map()->l_ld; entry != nullptr && entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag != DT_NEEDED) continue;
    const std::string_view needed_name = get_basename(string_table + entry->d_un.d_val);
    const auto is_dependency = [&](const ElfImage& candidate) {
      return candidate.has_file_name(needed_name);
    };
    if (const std::optional<ElfImage> dependency = ElfImage::find_if(is_dependency))
      add_recursively(*dependency, on_added);
  }
}

void ModuleSet::add_with_dependencies(const ElfImage& image, Visitor on_added) {
  const Lock lock(LockId::kImports);
  if (const uint32_t generation = unload_generation;
      std::exchange(unload_generation_, generation) != generation)
    module_count_ = 0;
  add_recursively(image, on_added);
}

void ModuleSet::invalidate_all() { ++unload_generation; }

}  // namespace whofreed::agent::inline base
