// Notifies a layer that follows the lifetimes of selected blocks and mappings by itself.
#pragma once

#include "agent/base/registry.h"
#include "protocol/process_state.h"

namespace whofreed::agent::heap {

// All callbacks are required, and must not allocate.
struct LifetimeObserver {
  // Runs for every free, before the block is poisoned or protected.
  void (*before_free)(const protocol::AllocationMetadata& metadata, protocol::CallSiteInfo free_site);
  void (*before_unmap)(protocol::Range range, protocol::CallSiteInfo call_site);
  // The label is about to change, or the process to exit, so pending findings must reach the supervisor.
  void (*flush)();
};

WHOFREED_DECLARE_REGISTRY(lifetime_observers, const LifetimeObserver)
#define WHOFREED_REGISTER_LIFETIME_OBSERVER(observer) \
  WHOFREED_REGISTER(lifetime_observers, const ::whofreed::agent::heap::LifetimeObserver, observer)

inline void flush_lifetime_observers() {
  for (const LifetimeObserver* observer : get_lifetime_observers()) observer->flush();
}

}  // namespace whofreed::agent::heap
