// The interface through which messages, the heap and stack capture query the language runtimes.
//
// It is bound at link time, so that calls on the allocation path are inlined. hooks/runtimes.cpp defines it
// with the descriptors, agent/cpython and agent/jit. Every function may be called inside an allocation or a
// signal handler, and none acquires a runtime's lock.
#pragma once

#include <cstdint>
#include <string_view>

#include "agent/thread/thread_state.h"
#include "arch/unwind_rule.h"
#include "protocol/blocks.h"
#include "runtimes/jit_code.h"

namespace whofreed::agent::inline thread::runtime {

// The calling thread.

// Returns the protocol::context bits.
uint8_t get_context();
// Returns the interpreter's own state for the thread, or 0 if it has none.
uintptr_t get_interpreter_thread_state();
// Returns whether this is a tracing collector's finalizer or cleaner thread.
bool is_finalizer_thread();

// Modules.

// Returns whether `file_name` is part of a runtime or of the C or C++ library, as opposed to the program.
bool is_runtime_module(std::string_view file_name);

// Interpreters that keep their frames apart from the native stack, such as CPython.

struct ManagedLocation {
  enum Flag : uint8_t {
    kImporting = 1,  // a library is being imported
    kMixed = 2,      // native code outside the interpreter called this managed code
    kPending = 4,    // not stored yet; store_pending_location assigns `location_id`
    kUserCode = 8,   // user code is at or near the innermost frame
    kPrivate = 16,   // for the runtime's own use; never set in a result
  };

  protocol::DepotId location_id = 0;
  uint32_t flags = 0;

  [[nodiscard]] bool has_flag(Flag flag) const { return (flags & flag) != 0; }
};

bool has_interpreter();
bool is_in_eval_loop(uintptr_t pc);
// The next three functions require has_interpreter(), and `thread` must be the calling thread's.
ManagedLocation capture_location(ThreadState& thread);
// Stores the location for which capture_location has just returned kPending.
ManagedLocation store_pending_location(ThreadState& thread, bool is_mixed);
// Returns whether native code other than the interpreter's may be running at `location`.
bool is_extension_active(ThreadState& thread, ManagedLocation location);

// Runtimes whose frames are on the native stack, with code outside every module, such as .NET and the JVM.

struct JitFrame {
  protocol::DepotId frame_id;  // of a ReturnAddressRecord
  arch::UnwindRule rule;
};

using runtimes::InterpretedFrameLayout;

bool has_jit_compiler();
// Returns whether `pc` is already known to be outside every module.
bool is_known_jit_address(uintptr_t pc);
// `pc` is outside every module. Without a JIT compiler, the rule stops the unwinder.
JitFrame intern_jit_frame(uintptr_t pc);
// Requires that intern_jit_frame has returned a rule of UnwindRule::kInterpreted.
InterpretedFrameLayout get_interpreted_frame_layout();
protocol::DepotId intern_interpreted_frame(uintptr_t method, uintptr_t bytecode);

}  // namespace whofreed::agent::inline thread::runtime
