// Finds the faulty tp_traverse when an object's visit count exceeds its reference count.
#pragma once

#include "agent/cpython/visit_count_table.h"
#include "protocol/python_events.h"

namespace whofreed::agent::cpython::traverse_attribution {

void initialize();

// Returns the function that visits the referents of `object`: m_traverse for a module, and the native base's
// tp_traverse for a Python subclass. Returns 0 for built-in containers, which own every referent.
uintptr_t find_traverse_function(Object object);

// From 3.14, frames pass borrowed references to every visitor except the collector's own.
bool visits_borrowed_references(Object object);

// Sets the check type, referrer and culprit of `event`. If no tp_traverse is faulty, the reference count is
// too low.
void attribute_excess_visits(const VisitCountTable& visit_table, protocol::PythonEvent& event);

}  // namespace whofreed::agent::cpython::traverse_attribution
