// Estimates the live bytes of each allocation site. Small blocks are estimated from a sample.
#pragma once

#include <vector>

#include "target/process.h"

namespace whofreed::target {

struct AllocationSiteUsage {
  Thread thread;
  RawStack stack;
  uint64_t byte_count = 0;
  uint64_t block_count = 0;
};

// Self-contained, so that it can be reported after the process has been killed.
struct HeapProfile {
  std::vector<AllocationSiteUsage> largest_sites;
  uint64_t program_bytes = 0;
  uint64_t overhead_bytes = 0;  // metadata, stack depot, quarantine and guard pages
};

HeapProfile collect_heap_profile(Process& process);

}  // namespace whofreed::target
