// Finds the blocks that nothing points to, and the Python objects with more references than referrers.
#pragma once

#include <span>
#include <vector>

#include "target/process.h"
#include "target/thread_sample.h"

namespace whofreed::target {

struct LossCounts {
  // A root is the block through which a lost structure was lost. Its other blocks are indirect losses.
  uint64_t root_count = 0;
  uint64_t root_bytes = 0;
  uint64_t indirect_count = 0;
  uint64_t indirect_bytes = 0;
  // The Python objects whose reference count is too high, whether they are roots or still reachable.
  uint64_t object_count = 0;
  uint64_t excess_reference_count = 0;

  LossCounts& operator+=(const LossCounts& other);
};

struct LeakedObject {
  uint64_t block_address = 0;
  uint32_t refcount = 0;
  uint32_t referrer_count = 0;
  bool has_watchpoint = false;
};

struct SiteLoss {
  protocol::CallSiteInfo allocation_site;
  LossCounts counts;
  std::vector<LeakedObject> objects;  // the first, and all that have a reference count watchpoint
};

// Returns one entry for each allocation stack. The threads of `process` must be stopped, with their
// registers in `threads`. Throws std::length_error or std::bad_alloc if the heap is too large.
std::vector<SiteLoss> scan_for_losses(Process& process, std::span<const ThreadSample> threads);

}  // namespace whofreed::target
