#include "gpu/memory_model.h"

#include <algorithm>

namespace whofreed::gpu {
namespace {

using protocol::GpuMemory;
using protocol::GpuRecord;
using protocol::Range;

bool is_pool_memory(GpuMemory memory) {
  return memory == GpuMemory::kDevicePool || memory == GpuMemory::kPinnedPool;
}

std::shared_ptr<Block> find_live_block(const BlockMap& map, uint64_t start) {
  const std::shared_ptr<Block> block = map.find(start);
  return block && !block->lifetime.free && block->lifetime.allocation.handle == start ? block : nullptr;
}

}  // namespace

BlockMap& MemoryModel::get_map(GpuMemory memory) { return is_pool_memory(memory) ? pool_blocks_ : segments_; }

// Only the latest hazard of a timeline is kept, so that blocks which are never used cannot accumulate them.
void MemoryModel::add_hazard(Block& block, const Hazard& hazard) const {
  const Timestamp timestamp = hazard.use.timestamp;
  if (hazard.range.size == 0 || ordering_.is_complete(timestamp)) return;
  const auto found = std::ranges::find(block.hazards, timestamp.timeline,
                                       [](const Hazard& other) { return other.use.timestamp.timeline; });
  if (found == block.hazards.end()) {
    block.hazards.push_back(hazard);
  } else if (found->use.timestamp.sequence < timestamp.sequence) {
    *found = hazard;
  }
}

void MemoryModel::inherit_hazards(Block& block, const Extent& extent) const {
  const Block& previous = *extent.block;
  for (const Use& use : previous.uses) add_hazard(block, {extent.range, previous.lifetime, use});
  for (const Hazard& hazard : previous.hazards)
    add_hazard(block, {intersect_ranges(hazard.range, extent.range), hazard.lifetime, hazard.use});
}

Block& MemoryModel::allocate(const GpuRecord& record, bool is_private) {
  // The caller's reference stays valid, because the map holds the block of every non-empty range.
  const auto block = std::make_shared<Block>(Block{.lifetime = {record}, .is_private = is_private});
  const Range range = block->lifetime.get_range();
  if (!is_pool_memory(record.memory)) {
    pool_blocks_.erase(range);
  } else if (is_private) {
    for (const Extent& segment : segments_.find_overlapping(range)) segment.block->is_private = true;
  }
  BlockMap& map = get_map(record.memory);
  std::vector<Extent> replaced = map.erase(range);
  for (const Extent& extent : replaced) {
    // A block that is replaced while live was freed unobserved, and proves nothing.
    if (!extent.block->lifetime.free) continue;
    if (!extent.block->reuse) extent.block->reuse = record;
    inherit_hazards(*block, extent);
  }
  std::erase_if(replaced, [](const Extent& extent) { return !extent.block->lifetime.free; });
  if (record.memory == GpuMemory::kDevicePool) block->replaced_extents = std::move(replaced);
  map.insert({range, block});
  return *block;
}

std::vector<std::shared_ptr<Block>> MemoryModel::free(const GpuRecord& record) {
  std::vector<std::shared_ptr<Block>> blocks;
  if (record.memory == GpuMemory::kHost) {
    for (const Extent& extent : segments_.find_overlapping({record.handle, record.size})) {
      if (extent.block->lifetime.allocation.memory == GpuMemory::kHost) blocks.push_back(extent.block);
    }
  } else if (std::shared_ptr<Block> block = find_live_block(get_map(record.memory), record.handle);
             block && block->lifetime.allocation.owner == record.owner) {
    blocks.push_back(std::move(block));
  }
  for (const std::shared_ptr<Block>& block : blocks) {
    block->lifetime.free = record;
    block->replaced_extents.clear();
    // The driver reuses the memory only after the stream of a stream-ordered free has reached the free.
    if (record.stream != 0) {
      std::erase_if(block->uses, [&](const Use& use) {
        return ordering_.is_ordered_before(use.timestamp, record.stream);
      });
    }
    // Host addresses return to the process, which can reuse them unobserved.
    const GpuMemory memory = block->lifetime.allocation.memory;
    if (memory == GpuMemory::kHost || memory == GpuMemory::kPinned) forget(block->lifetime.get_range());
  }
  return blocks;
}

void MemoryModel::forget(Range range) {
  for (const Extent& extent : segments_.find_overlapping(range)) {
    segments_.erase(extent.range);
    pool_blocks_.erase(extent.range);
  }
}

void MemoryModel::expose(uint64_t address) {
  if (const std::shared_ptr<Block> block = find_live_block(pool_blocks_, address)) block->is_exposed = true;
}

void MemoryModel::displace(uint64_t address, uint64_t replacement_address) {
  const std::shared_ptr<Block> block = find_live_block(pool_blocks_, address);
  const std::shared_ptr<Block> replacement = find_live_block(pool_blocks_, replacement_address);
  if (!block || !replacement || block == replacement) return;
  for (const Hazard& hazard : block->hazards)
    add_hazard(*replacement, {replacement->lifetime.get_range(), hazard.lifetime, hazard.use});
  pool_blocks_.erase(block->lifetime.get_range());
  for (Extent& extent : block->replaced_extents) {
    extent.block->is_displaced = true;
    pool_blocks_.insert(std::move(extent));
  }
}

std::shared_ptr<Block> MemoryModel::find(uint64_t address) const {
  const std::shared_ptr<Block> block = pool_blocks_.find(address);
  return block ? block : segments_.find(address);
}

bool MemoryModel::is_private(const Block& block) const {
  if (block.is_private) return true;
  const std::shared_ptr<Block> segment = segments_.find(block.lifetime.allocation.handle);
  return segment && segment->is_private;
}

void MemoryModel::add_use(Block& block, const Use& use) const {
  std::erase_if(block.uses, [&](const Use& other) {
    return other.timestamp.timeline == use.timestamp.timeline || ordering_.is_complete(other.timestamp);
  });
  block.uses.push_back(use);
  block.hazards.clear();
  block.replaced_extents.clear();
}

}  // namespace whofreed::gpu
