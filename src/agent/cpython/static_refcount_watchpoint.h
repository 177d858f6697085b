// Sums the reference count changes of one static object, such as None, per stack.
//
// A hardware watchpoint reports each write. If the kernel denies one, the object's page is made read-only and
// each write to it is single-stepped, including writes to neighboring objects.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace whofreed::agent::cpython {

// Sets the watchpoint if the settings specify a static object and its module is loaded.
void set_static_refcount_watchpoint();
// Each returns whether it handled the signal.
bool on_static_watchpoint_fault(const siginfo_t& info, ucontext_t& context);
bool on_static_watchpoint_trap(const siginfo_t& info, ucontext_t& context);

}  // namespace whofreed::agent::cpython
