// Detects use of the C API without the GIL, or after the interpreter has been finalized.
#pragma once

#include <cstdint>

#include "agent/cpython/interpreter.h"
#include "arch/caller.h"
#include "arch/check_trampolines.h"
#include "runtimes/cpython/api.h"

// The fast-path condition: the interpreter's pointer to the running thread state, and its value while this
// thread holds the GIL. It is false until the slow path has checked the thread.
extern "C" constinit thread_local whofreed::arch::TrampolineCondition whofreed_gil_condition;

namespace whofreed::agent::cpython {

struct ApiFunction {
  const char* name;  // in the interpreter's string table, which outlives every extension
  ApiPrecondition precondition;
  ApiEffect effect;
};

// Before 3.12 the GIL does not record which thread holds it. But acquiring it locks a mutex in the
// interpreter's static data, so a thread that has locked no such mutex cannot hold it.
extern constinit thread_local bool has_locked_interpreter_mutex;

inline void record_mutex_lock(const void* mutex) {
  if (interpreter.address_range.contains(reinterpret_cast<uintptr_t>(mutex)))
    has_locked_interpreter_mutex = true;
}

// Makes every thread's fast-path condition false, because it points into an interpreter that was unloaded.
void reset_gil_check();

// Finds the interpreter's pointer to the running thread state. Requires the GIL.
void find_thread_state_pointer();

// The slow paths, for calls that failed the fast-path condition.
void check_api_call(const ApiFunction& function, uintptr_t first_argument, arch::Caller caller);
void check_allocation_slow_path(const char* function_name, arch::Caller caller);

// Python's allocators require the GIL too. Checking in them also covers inlined macros and indirect calls.
[[gnu::always_inline]] inline void check_allocation(const char* function_name, arch::Caller caller) {
  if (*whofreed_gil_condition.checked_word != whofreed_gil_condition.expected) [[unlikely]] {
    check_allocation_slow_path(function_name, caller);
  }
}

}  // namespace whofreed::agent::cpython
