// Implements agent/thread/runtime.h by forwarding each function to the runtime that it concerns.
#include <sys/prctl.h>

#include <array>

#include "agent/cpython/interpreter.h"
#include "agent/cpython/lifecycle.h"
#include "agent/cpython/stack_capture.h"
#include "agent/jit/frame_recorder.h"
#include "agent/thread/runtime.h"
#include "arch/system_call.h"
#include "runtimes/runtime_modules.h"

namespace whofreed::agent::inline thread::runtime {

uint8_t get_context() { return cpython::get_current_context(); }
uintptr_t get_interpreter_thread_state() { return cpython::get_own_thread_state(); }

bool is_finalizer_thread() {
  std::array<char, 16> name{};
  arch::invoke_system_call(SYS_prctl, PR_GET_NAME, name.data());
  return runtimes::is_finalizer_or_cleaner_thread(name.data());
}

bool is_runtime_module(std::string_view file_name) { return runtimes::is_runtime_module(file_name); }

bool has_interpreter() { return cpython::has_interpreter(); }
bool is_in_eval_loop(uintptr_t pc) { return process.state_header->python.is_in_eval_loop(pc); }
ManagedLocation capture_location(ThreadState& thread) { return cpython::capture_location(thread); }
ManagedLocation store_pending_location(ThreadState& thread, bool is_mixed) {
  return cpython::store_pending_location(thread, is_mixed);
}
bool is_extension_active(ThreadState& thread, ManagedLocation location) {
  return cpython::is_extension_active(thread, location);
}

bool has_jit_compiler() { return jit::has_jit_compiler(); }
bool is_known_jit_address(uintptr_t pc) { return jit::is_known_jit_address(pc); }
JitFrame intern_jit_frame(uintptr_t pc) { return jit::intern_jit_frame(pc); }
InterpretedFrameLayout get_interpreted_frame_layout() { return jit::get_interpreted_frame_layout(); }
protocol::DepotId intern_interpreted_frame(uintptr_t method, uintptr_t bytecode) {
  return jit::intern_interpreted_frame(method, bytecode);
}

}  // namespace whofreed::agent::inline thread::runtime
