#include "target/module_graph.h"

#include <link.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <map>

#include "target/elf_file.h"

namespace whofreed::target {
namespace {

std::string_view get_last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_loader_path(std::string_view path) { return get_last_component(path).starts_with("ld-"); }

// Returns the address of the loader's first link_map, or 0.
uint64_t find_first_link_map(Process& process) {
  for (const Module& module : process.get_modules()) {
    if (!is_loader_path(module.path)) continue;
    if (const std::optional<uint64_t> offset = ElfFile(module.path).find_export("_r_debug"))
      return process.get_heap().get_memory().read<uint64_t>(module.range.start + *offset +
                                                            offsetof(r_debug, r_map));
  }
  return 0;
}

}  // namespace

std::string_view LinkedModule::get_file_name() const { return get_last_component(path); }

bool LinkedModule::is_dynamic_loader() const { return is_loader_path(path); }

std::string_view get_package_relative_path(std::string_view path) {
  for (const std::string_view directory : {"/site-packages/", "/dist-packages/", "/node_modules/"}) {
    if (const size_t position = path.rfind(directory); position != std::string_view::npos)
      return path.substr(position + directory.size());
  }
  return {};
}

// A wheel keeps its bundled libraries in PACKAGE.libs.
bool is_in_same_package(std::string_view left_path, std::string_view right_path) {
  const auto get_package_name = [](std::string_view path) {
    const std::string_view relative_path = get_package_relative_path(path);
    return relative_path.substr(0, relative_path.find_first_of("./"));
  };
  return !get_package_name(left_path).empty() && get_package_name(left_path) == get_package_name(right_path);
}

std::vector<LinkedModule*> list_link_scope(LinkedModule& module) {
  std::vector<LinkedModule*> scope{&module};
  for (size_t i = 0; i < scope.size(); ++i) {
    std::ranges::copy_if(
        scope[i]->dependencies, std::back_inserter(scope),
        [&](const LinkedModule* dependency) { return !std::ranges::contains(scope, dependency); });
  }
  return scope;
}

ModuleGraph::ModuleGraph(Process& process) : memory_(process.get_heap().get_memory()) {
  read_link_maps(process);
  resolve_dependencies();
}

void ModuleGraph::read_link_maps(Process& process) {
  // Bounds the walk if the list is corrupt. It also has entries without a mapped file, such as the vDSO's.
  const size_t max_entry_count = (2 * process.get_modules().size()) + 1;
  uint64_t address = find_first_link_map(process);
  for (size_t i = 0; address != 0 && i < max_entry_count; ++i) {
    const auto entry = memory_.read<link_map>(address);
    const auto dynamic_address = reinterpret_cast<uint64_t>(entry.l_ld);
    const auto module = std::ranges::find_if(process.get_modules(), [&](const Module& candidate) {
      return candidate.range.contains(dynamic_address);
    });
    if (module != process.get_modules().end() && find_module(dynamic_address) == nullptr) {
      const std::string name_bytes = memory_.read_bytes(reinterpret_cast<uint64_t>(entry.l_name), PATH_MAX);
      LinkedModule& linked_module =
          modules_.emplace_back(module->path, name_bytes.substr(0, name_bytes.find('\0')), module->range,
                                entry.l_addr, address, modules_.size(), LinkTables(module->path));
      // The part of .bss beyond the file's last page is an anonymous mapping.
      if (const uint64_t end = entry.l_addr + linked_module.tables.compute_image_end();
          end > module->range.end())
        linked_module.range.size = end - module->range.start;
    }
    address = reinterpret_cast<uint64_t>(entry.l_next);
  }
}

// The loader satisfies a dependency with the first loaded module that has its name.
void ModuleGraph::resolve_dependencies() {
  std::map<std::string_view, LinkedModule*> modules_by_name;
  for (LinkedModule& module : modules_) {
    for (const std::string_view soname : module.tables.read_dynamic_strings(DT_SONAME))
      modules_by_name.emplace(soname, &module);
    modules_by_name.emplace(module.loader_path, &module);
    modules_by_name.emplace(get_last_component(module.loader_path), &module);
  }
  for (LinkedModule& module : modules_) {
    for (const std::string_view name : module.tables.read_dynamic_strings(DT_NEEDED)) {
      if (const auto entry = modules_by_name.find(name); entry != modules_by_name.end())
        module.dependencies.push_back(entry->second);
    }
  }
}

LinkedModule* ModuleGraph::find_module(uint64_t address) {
  const auto module = std::ranges::find_if(
      modules_, [&](const LinkedModule& candidate) { return candidate.range.contains(address); });
  return module == modules_.end() ? nullptr : &*module;
}

const LinkedModule* ModuleGraph::find_importer(const LinkedModule& module) const {
  const auto importer = std::ranges::find_if(modules_, [&](const LinkedModule& candidate) {
    return candidate.load_index < module.load_index && std::ranges::contains(candidate.dependencies, &module);
  });
  return importer == modules_.end() ? nullptr : &*importer;
}

// Preloaded modules come between the executable and its dependencies.
bool ModuleGraph::is_preloaded(const LinkedModule& module) const {
  return module.load_index != 0 && find_importer(module) == nullptr &&
         std::ranges::any_of(modules_.front().dependencies, [&](const LinkedModule* dependency) {
           return dependency->load_index > module.load_index;
         });
}

const std::vector<SymbolBinding>& ModuleGraph::read_bindings(const LinkedModule& module) {
  const auto [entry, is_new] = bindings_by_module_.try_emplace(&module);
  std::vector<SymbolBinding>& bindings = entry->second;
  if (!is_new) return bindings;
  constexpr size_t kPageWordCount = arch::kPageSize / arch::kWordSize;
  std::map<uint64_t, std::vector<uint64_t>> pages;
  LinkedModule* provider = nullptr;
  for (const SymbolRelocation& relocation : module.tables.read_relocations()) {
    const uint64_t slot_address = module.load_bias + relocation.address;
    std::vector<uint64_t>& page = pages[slot_address / arch::kPageSize];
    if (page.empty())
      page = memory_.read_array<uint64_t>(slot_address & ~(arch::kPageSize - 1), kPageWordCount);
    const uint64_t target_address =
        page[slot_address % arch::kPageSize / arch::kWordSize] - relocation.addend;
    if (module.range.contains(target_address)) continue;
    if (provider == nullptr || !provider->range.contains(target_address))
      provider = find_module(target_address);
    if (provider != nullptr) bindings.push_back({relocation.name, slot_address, target_address, provider});
  }
  return bindings;
}

}  // namespace whofreed::target
