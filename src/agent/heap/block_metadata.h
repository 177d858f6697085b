// Metadata updates common to blocks in spans and blocks with their own pages.
#pragma once

#include <cstdint>

#include "agent/base/process.h"
#include "agent/heap/lifetime_observer.h"
#include "agent/thread/runtime.h"
#include "protocol/blocks.h"

namespace whofreed::agent::heap {

// Call before the block is poisoned or protected: a racing reader faults immediately and needs `free_site`.
[[gnu::always_inline]] inline void record_free(protocol::AllocationMetadata& metadata,
                                               protocol::CallSiteInfo free_site) {
  metadata.free_site = free_site;
  metadata.label = process.label_index;
  metadata.context = runtime::get_context();
  for (const LifetimeObserver* observer : get_lifetime_observers()) [[unlikely]] {
    observer->before_free(metadata, free_site);
  }
}

// Reports to the supervisor that the freed block at `start` was modified, and disables its verification.
void report_checksum_mismatch(protocol::AllocationMetadata& metadata, uintptr_t start);

}  // namespace whofreed::agent::heap
