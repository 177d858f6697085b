// Finds source lines and inlined calls in DWARF debug information.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <string>
#include <vector>

namespace whofreed::target {

struct SourceLine {
  std::string function;
  std::string file;
  int line = 0;
};

class DebugInfo {
 public:
  explicit DebugInfo(Dwarf* dwarf);

  // Returns the inlined functions at `address`, innermost first, followed by the containing function. Returns
  // an empty vector if no compilation unit covers `address`.
  [[nodiscard]] std::vector<SourceLine> find_source_lines(uint64_t address) const;

 private:
  struct Unit {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };

  // Sorted by `start`. libdw's address lookup requires .debug_aranges, which Clang omits.
  std::vector<Unit> units_;
};

}  // namespace whofreed::target
