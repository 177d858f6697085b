// Keeps an over-released object alive, so that the program can continue after the finding.
#pragma once

#include "agent/cpython/api.h"

namespace whofreed::agent::cpython {

// Sets the reference count of `object` so high that it is not deallocated (again).
void pin_refcount(Object object);

// Reports and pins a static object that is being deallocated, and returns whether it did. During finalization
// the interpreter may legitimately deallocate its static objects.
bool recover_static_object(Object object);

}  // namespace whofreed::agent::cpython
