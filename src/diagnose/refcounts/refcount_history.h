// Finds the unbalanced decref in the reference-count history of a heap object.
#pragma once

#include <optional>
#include <vector>

#include "finding/finding.h"

namespace whofreed::diagnose {

struct SymbolizedRefcountEvent {
  Event event;
  int change = 0;
  std::optional<Event> referrer_allocation;  // the deallocating container that made this decref
  bool occurs_in_normal_lifetime = false;    // also seen for a normally deallocated object of this site
};

// Returns the key by which changes are summed: the Python line, or else the embedding program's function.
std::string compute_location_key(const Event& event);

// Appends `history` to `finding`, and adds a culprit event if the history proves one.
void add_refcount_history(Finding& finding, const std::vector<SymbolizedRefcountEvent>& history);

}  // namespace whofreed::diagnose
