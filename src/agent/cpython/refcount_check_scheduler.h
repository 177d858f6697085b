// Decides when the reference count check runs and on which objects, within a time budget. Requires the GIL.
#pragma once

#include "agent/cpython/api.h"

namespace whofreed::agent::cpython::refcount_check {

void initialize();

// Returns whether the time budget allows a check before this collection. Calls `is_full_collection` only if
// the result depends on it.
bool should_check(bool (*is_full_collection)(Object collection_info), Object collection_info);

void on_collection_start();
void on_collection_end();
void on_shutdown();

// Called from an allocation hook when the program reaches code that it has not run before. Many objects are
// deallocated before any collection, so the young ones are checked at the next safe point, budget permitting.
void on_new_code_location();

}  // namespace whofreed::agent::cpython::refcount_check
