// Parses the .eh_frame section of a loaded module.
#pragma once

#include <cstdint>
#include <span>

#include "arch/range.h"
#include "arch/unwind_rule.h"

namespace whofreed::arch {

class EhFrameTable {
 public:
  // `header_address` is the address of .eh_frame_hdr. No read goes outside `module_range`.
  EhFrameTable(uintptr_t header_address, Range module_range)
      : header_address_(header_address), module_range_(module_range) {}

  [[nodiscard]] UnwindRule find_rule(uintptr_t pc) const;

  // Fills `ranges` with the function that contains `pc`, followed by its cold partitions. A stripped file has
  // no symbols for the partitions, but their FDEs follow the function's and start with a frame already set
  // up.
  void find_function_ranges(uintptr_t pc, std::span<Range> ranges) const;

 private:
  [[nodiscard]] uintptr_t find_fde(uintptr_t pc) const;

  uintptr_t header_address_;
  Range module_range_;
};

}  // namespace whofreed::arch
