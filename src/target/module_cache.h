// Loads the symbols of each module once.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "target/module_symbols.h"
#include "target/raw_stack.h"

namespace whofreed::target {

class ModuleCache {
 public:
  // Build ids are sent to the servers in DEBUGINFOD_URLS only if `debuginfod` is true.
  explicit ModuleCache(bool debuginfod) : debuginfod_(debuginfod) {}

  ModuleSymbols& get_module(const std::string& path);
  // Loads the modules of `stacks` in parallel, which is faster than loading each one on demand.
  void preload_modules(std::span<const RawStack> stacks);

 private:
  std::optional<ModuleSymbols>& get_cache_entry(const std::string& path);

  bool debuginfod_;
  std::map<std::string, std::optional<ModuleSymbols>> modules_;
};

}  // namespace whofreed::target
