// Counts the references that running frames hold, which no tp_traverse visits.
#pragma once

#include "agent/cpython/visit_count_table.h"

namespace whofreed::agent::cpython {

// Adds the calling thread's local variables to the `local_count` of their entries. Requires the GIL. Value
// stacks are left out, because a running frame does not record their depth.
void count_local_variables(const VisitCountTable& visit_table);

}  // namespace whofreed::agent::cpython
