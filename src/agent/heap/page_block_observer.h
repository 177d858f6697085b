// Notifies the layers above the heap about blocks that have their own pages, whose protection they may
// change.
#pragma once

#include "agent/base/registry.h"
#include "agent/stacks/capture.h"
#include "protocol/blocks.h"

namespace whofreed::agent::heap {

// Both callbacks are required. They run inside the allocator with no lock held, and must not allocate.
struct PageBlockObserver {
  // The new block is initialized and has not been returned yet. Not called when realloc remaps a block.
  void (*on_allocate)(protocol::PageRecord& record, stacks::SamplingPriority priority);
  // The block is about to be freed or resized. The observer must make its pages readable and writable again.
  void (*before_release)(protocol::PageRecord& record);
};

WHOFREED_DECLARE_REGISTRY(page_block_observers, const PageBlockObserver)
#define WHOFREED_REGISTER_PAGE_BLOCK_OBSERVER(observer) \
  WHOFREED_REGISTER(page_block_observers, const ::whofreed::agent::heap::PageBlockObserver, observer)

}  // namespace whofreed::agent::heap
