// Maps each address to the latest block that covered it, live or freed.
#pragma once

#include <map>
#include <vector>

#include "gpu/block.h"

namespace whofreed::gpu {

class BlockMap {
 public:
  // Returns null if no block has covered `address`.
  [[nodiscard]] std::shared_ptr<Block> find(uint64_t address) const;
  [[nodiscard]] std::vector<Extent> find_overlapping(protocol::Range range) const;
  // Returns what was removed, clipped to `range`.
  std::vector<Extent> erase(protocol::Range range);
  // `extent` must not overlap an existing one.
  void insert(Extent extent);

 private:
  std::map<uint64_t, Extent> extents_;  // by end address, so that upper_bound finds the containing one
};

// The size is 0 if the ranges are disjoint.
protocol::Range intersect_ranges(protocol::Range left, protocol::Range right);

}  // namespace whofreed::gpu
