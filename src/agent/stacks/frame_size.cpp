#include "agent/stacks/frame_size.h"

#include <atomic>

#include "agent/base/lock.h"
#include "agent/stacks/capture.h"
#include "agent/stacks/capture_state.h"
#include "agent/stacks/native_unwinder.h"

namespace whofreed::agent::stacks {

std::optional<size_t> measure_frame_size(arch::Caller caller) {
  if (Lock::is_any_held_by_current_thread() || is_capturing()) return std::nullopt;
  ThreadState* thread = get_or_create_thread_state();
  if (thread == nullptr) return std::nullopt;
  CaptureState& state = capture_states.get_state(*thread);
  state.is_capturing = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.unwind_rule_cache.invalidate_if_stale();
  StackTraceCache::Entry unused_entry{};
  NativeUnwinder unwinder(state.unwind_rule_cache, caller, unused_entry);
  const bool has_caller = unwinder.step_to_caller();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.is_capturing = false;
  if (!has_caller || unwinder.get_sp() <= caller.sp) return std::nullopt;
  return unwinder.get_sp() - caller.sp;
}

}  // namespace whofreed::agent::stacks
