// The blocks of one process: the driver's allocations, and the pool blocks inside them.
#pragma once

#include "gpu/block_map.h"
#include "gpu/ordering_model.h"

namespace whofreed::gpu {

class MemoryModel {
 public:
  explicit MemoryModel(OrderingModel& ordering) : ordering_(ordering) {}

  // The new block inherits the incomplete uses of the freed blocks that it overlaps.
  Block& allocate(const protocol::GpuRecord& record, bool is_private);
  // Returns the blocks that `record` freed.
  std::vector<std::shared_ptr<Block>> free(const protocol::GpuRecord& record);
  // Removes the driver allocations that overlap `range`, and their pool blocks.
  void forget(protocol::Range range);
  void expose(uint64_t address);
  // Undoes the pool allocation at `address`, and passes its hazards to the block at `replacement_address`.
  void displace(uint64_t address, uint64_t replacement_address);

  // Returns the innermost block, or null.
  [[nodiscard]] std::shared_ptr<Block> find(uint64_t address) const;
  [[nodiscard]] bool is_private(const Block& block) const;
  void add_use(Block& block, const Use& use) const;

 private:
  BlockMap& get_map(protocol::GpuMemory memory);
  void add_hazard(Block& block, const Hazard& hazard) const;
  void inherit_hazards(Block& block, const Extent& extent) const;

  OrderingModel& ordering_;
  BlockMap segments_;
  BlockMap pool_blocks_;
};

}  // namespace whofreed::gpu
