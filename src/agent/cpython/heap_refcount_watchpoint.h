// Records each reference count change of the objects from one allocation site.
//
// Their pages are read-only. A write faults and is single-stepped, and the trap handler reads the new count.
// Unlike the four hardware watchpoints, this covers any number of objects in all threads, and no container
// forbids it.
#pragma once

#include <ucontext.h>

#include "protocol/blocks.h"

namespace whofreed::agent::cpython {

void clear_refcount_watchpoint(protocol::PageRecord& record);

// Each returns whether it handled the signal.
bool on_heap_watchpoint_fault(protocol::PageRecord& record, uintptr_t address, ucontext_t& context);
bool on_heap_watchpoint_trap(ucontext_t& context);

}  // namespace whofreed::agent::cpython
