#include "gpu/block_map.h"

#include <algorithm>

namespace whofreed::gpu {

using protocol::Range;

Range intersect_ranges(Range left, Range right) {
  const uint64_t start = std::max(left.start, right.start);
  return {start, std::max(start, std::min(left.end(), right.end())) - start};
}

std::shared_ptr<Block> BlockMap::find(uint64_t address) const {
  const auto found = extents_.upper_bound(address);
  return found != extents_.end() && found->second.range.contains(address) ? found->second.block : nullptr;
}

std::vector<Extent> BlockMap::find_overlapping(Range range) const {
  std::vector<Extent> overlapping;
  for (auto next = extents_.upper_bound(range.start);
       next != extents_.end() && next->second.range.start < range.end(); ++next) {
    overlapping.push_back(next->second);
  }
  return overlapping;
}

std::vector<Extent> BlockMap::erase(Range range) {
  std::vector<Extent> removed = find_overlapping(range);
  for (Extent& extent : removed) {
    const Range whole = std::exchange(extent.range, intersect_ranges(extent.range, range));
    extents_.erase(whole.end());
    insert({{whole.start, extent.range.start - whole.start}, extent.block});
    insert({{extent.range.end(), whole.end() - extent.range.end()}, extent.block});
  }
  return removed;
}

void BlockMap::insert(Extent extent) {
  const uint64_t end = extent.range.end();
  if (end > extent.range.start) extents_.emplace(end, std::move(extent));
}

}  // namespace whofreed::gpu
