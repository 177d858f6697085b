// Symbolizes addresses in one ELF file, using its separate debug file if one is installed.
#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "finding/finding.h"
#include "target/debug_info.h"
#include "target/inflated_sections.h"

namespace whofreed::target {

using DwflHandle = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

class ModuleSymbols {
 public:
  explicit ModuleSymbols(const std::string& path);

  // Returns at least one frame, innermost first. `address` is an ELF virtual address, without a load bias. If
  // `build_id` is not empty and differs from the file's, the file was replaced and the frame has no symbol.
  std::vector<Frame> symbolize_address(uint64_t address, const std::string& build_id);

  [[nodiscard]] std::optional<uint64_t> find_function(std::string_view name) const;

 private:
  struct Symbol {
    uint64_t start;
    uint64_t end;
    int rank;  // among aliases, the lowest rank is reported
    const char* name;
  };

  void index_symbols();
  [[nodiscard]] std::string find_symbol_name(uint64_t address) const;

  std::string name_;
  std::string build_id_;
  InflatedSections sections_;
  DwflHandle session_;
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr debug_bias_ = 0;
  std::vector<Symbol> symbols_;  // sorted by `start`, because libdw's lookup is linear
  std::optional<DebugInfo> debug_info_;
  std::map<uint64_t, std::vector<Frame>> frame_cache_;
};

}  // namespace whofreed::target
