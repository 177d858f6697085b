#include "diagnose/registry/reachable_blocks.h"

#include <vector>

#include "protocol/poison_encoding.h"

namespace whofreed::diagnose {
namespace {

constexpr size_t kMaxBlocksPerTraversal = 2048;
constexpr size_t kMaxReachableBlocks = 100'000;

}  // namespace

const ReachableBlocks::Entry* ReachableBlocks::find_entry(const target::Block& block) const {
  const auto found = entries_by_address_.find(block.range.start);
  const bool is_same_allocation = found != entries_by_address_.end() &&
                                  found->second.allocation_site == block.allocation_site.get_stack_key();
  return is_same_allocation ? &found->second : nullptr;
}

void ReachableBlocks::record_from(const target::HeapReader& heap, const target::Block& block,
                                  size_t finding_index) {
  if (entries_by_address_.size() > kMaxReachableBlocks) entries_by_address_.clear();
  std::vector<target::Block> queue;
  const auto visit_block = [&](const target::Block& next_block) {
    Entry& existing = entries_by_address_[next_block.range.start];
    if (existing.allocation_site == next_block.allocation_site.get_stack_key() &&
        existing.was_freed == next_block.is_freed)
      return;
    existing = {next_block.allocation_site.get_stack_key(), finding_index, next_block.is_freed};
    if (next_block.is_freed) queue.push_back(next_block);
  };
  visit_block(block);
  for (size_t i = 0; i < queue.size() && queue.size() < kMaxBlocksPerTraversal; ++i) {
    for (const uint64_t word : heap.read_poisoned_words(queue[i])) {
      if (const auto next_block = heap.find_block(protocol::PointerTag::strip_tag(word)))
        visit_block(*next_block);
    }
  }
}

}  // namespace whofreed::diagnose
