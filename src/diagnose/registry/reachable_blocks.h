// Remembers the blocks that a program can reach from a reported freed block after recovery. An error on one
// of them is a consequence of that finding.
#pragma once

#include <map>

#include "target/heap_reader.h"

namespace whofreed::diagnose {

class ReachableBlocks {
 public:
  struct Entry {
    uint64_t allocation_site = 0;  // distinguishes a later block at the same address
    size_t finding_index = 0;
    bool was_freed = false;
  };

  // Records `block`, and the blocks that are reachable from it through freed blocks.
  void record_from(const target::HeapReader& heap, const target::Block& block, size_t finding_index);
  // Returns null if `block` was not recorded.
  [[nodiscard]] const Entry* find_entry(const target::Block& block) const;

 private:
  std::map<uint64_t, Entry> entries_by_address_;
};

}  // namespace whofreed::diagnose
