// Reads stacks from the agent's stack depot.
#pragma once

#include "protocol/stack_records.h"
#include "target/heap_reader.h"
#include "target/raw_stack.h"

namespace whofreed::target {

RawStack read_recorded_stack(const HeapReader& heap, protocol::CallSiteInfo call_site);

protocol::WatchedSite make_watched_site(const HeapReader& heap, protocol::CallSiteInfo allocation_site,
                                        std::optional<size_t> refcount_offset);

}  // namespace whofreed::target
