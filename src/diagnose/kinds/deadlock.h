// Builds the finding for a deadlock.
#pragma once

#include <span>

#include "diagnose/waits/thread_activity.h"

namespace whofreed::diagnose {

// Each thread of `chain` waits for the next and, if `is_cycle`, the last waits for the first. Otherwise,
// `possible_owners` may include the thread that the last one waits for.
Finding diagnose_deadlock(std::span<const ThreadDescription> chain, bool is_cycle,
                          std::span<const ThreadDescription> possible_owners);

}  // namespace whofreed::diagnose
