// Builds the finding for a process that ran out of memory.
#pragma once

#include <span>

#include "diagnose/error_description.h"
#include "diagnose/symbolize/memory_usage_history.h"

namespace whofreed::diagnose {

// For a process that the kernel's OOM killer terminated. `site_events` is the result of
// symbolize_largest_sites(history).
Finding diagnose_oom_kill(const MemoryUsageHistory& history, std::span<const Event> site_events);

// For a process that crashed at `crash_event` because `allocation_event` failed to allocate
// `requested_bytes`.
Finding diagnose_allocation_failure(const MemoryUsageHistory& history, std::span<const Event> site_events,
                                    Event allocation_event, uint64_t requested_bytes, Event crash_event);

// Returns whether `error` is a crash that the failed allocation in `allocation_event` caused, as opposed to
// an unrelated later one.
bool is_caused_by_allocation_failure(const ErrorDescription& error, const Event& allocation_event);

}  // namespace whofreed::diagnose
