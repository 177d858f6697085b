// Finds the location whose unbalanced decrefs underflowed the reference count of a static object.
#pragma once

#include <cstdint>
#include <vector>

#include "finding/finding.h"

namespace whofreed::diagnose {

// The net reference-count change of one stack.
struct SymbolizedRefcountDelta {
  Event event;
  int64_t change = 0;
  uint64_t last_sequence_number = 0;
};

// Adds the largest deltas and a culprit event to `finding`. `total_change_count` is the number of increfs and
// decrefs across all stacks.
void add_underflow_analysis(Finding& finding, const std::vector<SymbolizedRefcountDelta>& stack_deltas,
                            uint64_t total_change_count);

}  // namespace whofreed::diagnose
