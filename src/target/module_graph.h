// The modules that the dynamic loader has loaded, with their dependencies and their resolved symbols.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/link_tables.h"
#include "target/process.h"

namespace whofreed::target {

struct LinkedModule {
  std::string path;
  std::string loader_path;  // the path that the loader opened, which may be a symbolic link
  protocol::Range range{};
  uint64_t load_bias = 0;
  uint64_t link_map_address = 0;
  size_t load_index = 0;  // 0 for the executable
  LinkTables tables;
  std::vector<LinkedModule*> dependencies;

  [[nodiscard]] std::string_view get_file_name() const;
  [[nodiscard]] bool is_dynamic_loader() const;
  // Returns the function or variable that contains `address`, which includes the load bias.
  const SymbolDefinition* find_symbol(uint64_t address) {
    return tables.find_by_address(address - load_bias);
  }
};

// A reference that the loader resolved to another module. Both addresses include the load bias.
struct SymbolBinding {
  std::string_view name;
  uint64_t slot_address = 0;
  uint64_t target_address = 0;
  LinkedModule* provider = nullptr;
};

// Returns the part of `path` below a directory of installed packages, or an empty string if there is none.
std::string_view get_package_relative_path(std::string_view path);

// Returns whether both paths belong to one installed package.
bool is_in_same_package(std::string_view left_path, std::string_view right_path);

// Returns `module` and its transitive dependencies, in the order in which the static linker searched them.
std::vector<LinkedModule*> list_link_scope(LinkedModule& module);

class ModuleGraph {
 public:
  // The graph is empty for a static executable. It omits modules that dlmopen loaded.
  explicit ModuleGraph(Process& process);

  // In load order.
  std::deque<LinkedModule>& get_modules() { return modules_; }
  LinkedModule* find_module(uint64_t address);
  // Returns the first module that was loaded before `module` and depends on it, or null.
  const LinkedModule* find_importer(const LinkedModule& module) const;
  [[nodiscard]] bool is_preloaded(const LinkedModule& module) const;
  // The result is cached for the lifetime of the graph.
  const std::vector<SymbolBinding>& read_bindings(const LinkedModule& module);

 private:
  void read_link_maps(Process& process);
  void resolve_dependencies();

  const Memory& memory_;
  std::deque<LinkedModule> modules_;
  std::map<const LinkedModule*, std::vector<SymbolBinding>> bindings_by_module_;
};

}  // namespace whofreed::target
