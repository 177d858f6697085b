// Detects a collection that clears an object's attributes while native code still references it.
//
// An unreachable object is deallocated when it is cleared. One that survives had a reference that was hidden
// from the collector.
#pragma once

#include "agent/cpython/visit_count_table.h"

namespace whofreed::agent::cpython::premature_clear_check {

// Records the objects that the next collection will clear. `visit_table` must have its visits counted.
void record_unreachable_objects(const VisitCountTable& visit_table);

void check_survivors();

}  // namespace whofreed::agent::cpython::premature_clear_check
