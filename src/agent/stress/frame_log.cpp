#include "agent/stress/frame_log.h"

#include "agent/stacks/capture.h"
#include "agent/stacks/capture_state.h"
#include "agent/stacks/native_unwinder.h"

namespace whofreed::agent::stress {

namespace {

uint64_t find_escaped_words(protocol::Range frame, const arch::Registers& registers) {
  constexpr size_t kMaxCalleeBytes = 1024;
  uint64_t escaped_words = 0;
  const auto mark_if_escaped = [&](uint64_t value) {
    if (frame.contains(value) && (value - frame.start) / kWordSize < 64)
      escaped_words |= uint64_t{1} << ((value - frame.start) / kWordSize);
  };
  for (const uint64_t value : registers.values) mark_if_escaped(value);
  for (uintptr_t address = std::max(registers.get_sp(), frame.start - kMaxCalleeBytes); address < frame.start;
       address += kWordSize)
    mark_if_escaped(arch::safe_load(address));
  return escaped_words;
}

}  // namespace

[[gnu::noinline]] void log_frames(arch::Caller caller) {
  arch::Registers registers;
  arch::capture_registers(registers);
  constexpr uint32_t kMaxLoggedFrames = 12;
  static constinit std::atomic<uint64_t> last_sequence_number = 0;
  ThreadState* thread = current_thread_state;
  if (thread == nullptr || stacks::is_capturing() || Lock::is_any_held_by_current_thread()) return;
  const protocol::CallSiteInfo call_site =
      stacks::capture_call_site(*thread, caller, protocol::InterceptedFunction::kUnnamed).info;
  stacks::CaptureState& state = stacks::capture_states.get_state(*thread);
  state.is_capturing = true;
  state.unwind_rule_cache.invalidate_if_stale();
  stacks::StackTraceCache::Entry unused_entry{};
  stacks::NativeUnwinder unwinder(state.unwind_rule_cache, caller, unused_entry);
  const uint64_t sequence_number = ++last_sequence_number;
  // Stop at the interpreter's loop: addresses in its frames do not escape to other threads.
  for (uint32_t depth = 0;
       depth < kMaxLoggedFrames && !unwinder.get_rule().has_flag(arch::UnwindRule::kInEvalLoop); ++depth) {
    const uintptr_t frame_start = unwinder.get_sp();
    const uint64_t frame_hash = stacks::RecordHash(stacks::RecordKind::kReturnAddress)
                                    .add_word(frame_start)
                                    .add_word(unwinder.get_frame_id())
                                    .get_value();
    if (!unwinder.step_to_caller()) break;
    get_process_state().stack_frames[get_bucket_index(frame_hash) % get_process_state().stack_frames.size()] =
        {.range = {frame_start, unwinder.get_sp() - frame_start},
         .return_address = arch::safe_load(arch::get_return_address_slot(unwinder.get_sp())),
         .call_site = call_site,
         .timestamp = sequence_number,
         .depth = depth,
         .escaped_words = find_escaped_words({frame_start, unwinder.get_sp() - frame_start}, registers)};
  }
  state.is_capturing = false;
}

}  // namespace whofreed::agent::stress
