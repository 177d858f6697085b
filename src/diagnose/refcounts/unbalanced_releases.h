// Decides which releases in the reference-count history of a heap object had no reference to release.
#pragma once

#include <vector>

#include "diagnose/refcounts/refcount_history.h"

namespace whofreed::diagnose {

// A location at which native code released more references than it acquired. That alone is no bug: the
// references may have been acquired elsewhere and handed over.
struct UnbalancedRelease {
  const Event* event = nullptr;  // the last release, or the allocation of the referrer that made it
  bool is_from_referrer = false;
  int deficit = 0;
  bool is_proven = false;  // `deficit` exceeds all the references that could have been handed over
};

// Returns the proven releases first, then by decreasing deficit. They point into `history`.
std::vector<UnbalancedRelease> find_unbalanced_releases(const Finding& finding,
                                                        const std::vector<SymbolizedRefcountEvent>& history);

}  // namespace whofreed::diagnose
