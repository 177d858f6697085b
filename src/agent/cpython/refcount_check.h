// Compares the tp_traverse visits of tracked objects with their reference counts. Requires the GIL.
#pragma once

#include <span>

#include "agent/cpython/api.h"

namespace whofreed::agent::cpython::refcount_check {

// Reports each object that `tracked_objects` visit more often than its reference count allows, or after its
// deallocation.
void check_objects(std::span<const Object> tracked_objects, bool is_before_collection);

// Call before an extension deallocates `object`. Reports a tp_traverse that does so during a check.
void on_dealloc(Object object);

}  // namespace whofreed::agent::cpython::refcount_check
