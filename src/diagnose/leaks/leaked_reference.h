// Finds the native call that took a leaked reference, in the reference count history of a hunt.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "finding/finding.h"
#include "target/leaks/leak_scan.h"

namespace whofreed::diagnose {

struct LeakedReference {
  // For each native call that raised the reference count of one object, a change that it did not undo.
  std::vector<Event> acquisitions;
  // Whether the other calls cannot account for the excess, so that the first one must have leaked.
  bool is_proven = false;
};

// Returns nullopt if none of `objects` has a history.
std::optional<LeakedReference> find_leaked_reference(target::Process& process,
                                                     std::span<const target::LeakedObject> objects);

}  // namespace whofreed::diagnose
