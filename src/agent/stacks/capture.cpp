#include "agent/stacks/capture.h"

#include <utility>

#include "agent/base/local_memory.h"
#include "agent/stacks/capture_state.h"
#include "agent/stacks/native_unwinder.h"
#include "agent/thread/delays.h"
#include "agent/thread/runtime.h"
#include "debug/invariant.h"

namespace whofreed::agent::stacks {

constinit PerThread<CaptureState> capture_states;
WHOFREED_REGISTER_PER_THREAD(capture_states);

namespace {

using protocol::DepotId;
using protocol::NativeStackRecord;
using runtime::ManagedLocation;
using enum UnwindRule::FrameFlag;

// The number of innermost frames to record. Beyond them, the unwinder only searches for a frame of the user's
// program or of the interpreter's eval loop.
constexpr size_t kInnermostFrames = 32;
// After kMaxLongCaptures stacks with the same innermost kShortFrames frames, only those frames are recorded,
// unless that would omit the user's code. A long stack costs several times as much.
constexpr size_t kShortFrames = 12;
constexpr uint16_t kMaxLongCaptures = 100;
constexpr size_t kMaxSkippedFrames = 512;
constexpr size_t kFramesAfterGap = 8;
// Beyond the eval loop, Python frames give the same information at a lower cost. Unwinding continues there
// only if native code called into Python, to show the embedding host or the callback's caller (kMixedFrames),
// or with --exact (kExactFrames).
constexpr size_t kMixedFrames = 96;
constexpr size_t kExactFrames = 48;
static_assert(kMixedFrames <= protocol::kMaxRecordedFrames);

// The frame limit during an import. Importing a large package produces a million distinct stacks, from the
// bytecode compiler, the unmarshaller and library constructors.
constexpr size_t kImportFrames = 8;
// The limit during an import in which no extension is involved; the Python location is then sufficient.
constexpr size_t kInterpreterImportFrames = 2;

// When the JVM allocates on behalf of the program, as for a direct buffer, a Java frame is among this many
// innermost frames.
constexpr size_t kRuntimeInternalFrames = 3;

enum class CaptureDepth : uint8_t { kInterpreterImport, kImport, kShort, kLong, kExact, kMixed };

struct StackRecorder {
  NativeUnwinder unwinder;
  DepotId* frame_ids;
  size_t frame_count = 0;
  RecordHash hash{RecordKind::kNativeStack};
  uint32_t any_frame_flags = 0;       // OR of all frames' UnwindRule bits
  uint32_t common_frame_flags = ~0U;  // AND of the same bits

  void append_frame(DepotId frame_id) {
    WHOFREED_ASSERT(frame_count < protocol::kMaxRecordedFrames);
    frame_ids[frame_count++] = frame_id;
    hash.add_word(frame_id);
    any_frame_flags |= unwinder.get_rule().get_bits();
    common_frame_flags &= unwinder.get_rule().get_bits();
  }

  [[nodiscard]] bool is_at_eval_loop() const { return unwinder.get_rule().has_flag(kInEvalLoop); }

  void record_frames(size_t max_frames, bool continue_past_eval_loop) {
    while (frame_count < max_frames && (continue_past_eval_loop || !is_at_eval_loop()) &&
           unwinder.step_to_caller())
      append_frame(unwinder.get_frame_id());
  }

  void skip_to_user_frame() {
    NativeUnwinder lookahead = unwinder;
    for (size_t skipped_count = 0; skipped_count < kMaxSkippedFrames && lookahead.step_to_caller();
         ++skipped_count) {
      if (!lookahead.get_rule().has_flag(kInProgram) && !lookahead.get_rule().has_flag(kInEvalLoop)) continue;
      unwinder = lookahead;
      if (skipped_count != 0) append_frame(0);
      append_frame(unwinder.get_frame_id());
      record_frames(frame_count + kFramesAfterGap, false);
      return;
    }
  }
};

[[gnu::noinline]] bool is_interpreter_called_from_native(CaptureState& state, arch::Caller caller) {
  state.unwind_rule_cache.invalidate_if_stale();
  StackTraceCache::Entry unused_entry{};
  NativeUnwinder unwinder(state.unwind_rule_cache, caller, unused_entry);
  for (size_t step_count = 0; !unwinder.get_rule().has_flag(kInEvalLoop); ++step_count) {
    if (step_count == kMaxSkippedFrames || !unwinder.step_to_caller()) return false;
  }
  for (size_t step_count = 0; step_count < kMixedFrames && unwinder.step_to_caller(); ++step_count) {
    if (!unwinder.get_rule().has_flag(kInRuntime)) return true;
  }
  return false;
}

[[gnu::noinline]] DepotId insert_stack_record(RecordHash hash, const DepotId* frame_ids,
                                              NativeStackRecord header) {
  const auto write_record = [&](NativeStackRecord& record) {
    record = header;
    std::copy_n(frame_ids, header.frame_count, reinterpret_cast<DepotId*>(&record + 1));
  };
  return depot::insert_record<NativeStackRecord>(hash, header.frame_count * sizeof(DepotId), 0, write_record)
      .id;
}

[[gnu::noinline, gnu::flatten]] DepotId unwind_and_store(CaptureState& state, arch::Caller caller,
                                                         protocol::InterceptedFunction function,
                                                         CaptureDepth depth,
                                                         StackTraceCache::Entry& cache_entry) {
  state.unwind_rule_cache.invalidate_if_stale();
  StackRecorder recorder{NativeUnwinder(state.unwind_rule_cache, caller, cache_entry),
                         state.frame_ids.data()};
  const bool is_from_runtime = recorder.unwinder.get_rule().has_flag(kInRuntime);
  recorder.hash.add_word(std::to_underlying(function));
  recorder.append_frame(recorder.unwinder.get_frame_id());
  recorder.record_frames(kInterpreterImportFrames, false);
  const bool is_minimal = depth == CaptureDepth::kInterpreterImport &&
                          UnwindRule(recorder.common_frame_flags).has_flag(kInRuntime);
  if (!is_minimal) recorder.record_frames(kRuntimeInternalFrames, false);
  const bool starts_in_runtime = UnwindRule(recorder.common_frame_flags).has_flag(kInRuntime);
  if (!is_minimal) recorder.record_frames(kImportFrames, false);
  // Keep runtime-internal stacks short: a JIT compiler allocates constantly, and delaying it leaves the whole
  // program running unoptimized code.
  const bool is_runtime_internal =
      runtime::has_jit_compiler() && !runtime::has_interpreter() && starts_in_runtime;
  const bool should_continue =
      depth >= CaptureDepth::kShort &&
      !(is_runtime_internal && UnwindRule(recorder.common_frame_flags).has_flag(kInRuntime));
  if (should_continue)
    recorder.record_frames(depth == CaptureDepth::kShort ? kShortFrames : kInnermostFrames, false);
  if (recorder.frame_count == kInnermostFrames && !recorder.is_at_eval_loop() &&
      !UnwindRule(recorder.any_frame_flags).has_flag(kInProgram)) {
    recorder.skip_to_user_frame();
  }
  if (depth >= CaptureDepth::kExact && recorder.is_at_eval_loop())
    recorder.record_frames(depth == CaptureDepth::kMixed ? kMixedFrames : kExactFrames, true);

  DepotId id = depot::find_record(recorder.hash).id;
  if (id == 0) {
    const bool is_truncated = recorder.unwinder.get_rule().get_cfa_base() != UnwindRule::kOutermost;
    id = insert_stack_record(
        recorder.hash, recorder.frame_ids,
        {static_cast<uint16_t>(recorder.frame_count), function, static_cast<uint8_t>(is_truncated), {}});
  }
  const bool is_shortened =
      depth == CaptureDepth::kShort && recorder.frame_count == kShortFrames && !recorder.is_at_eval_loop();
  cache_entry.set_result(
      id, {.is_from_runtime = runtime::has_interpreter() ? is_from_runtime : is_runtime_internal,
           .reaches_user_code = UnwindRule(recorder.any_frame_flags).has_flag(kInProgram),
           .should_extend = is_shortened && id != 0});
  return id;
}

struct CachedStack {
  DepotId id;
  StackTraceCache::Attributes& attributes;
};

[[gnu::always_inline]] inline CachedStack find_or_capture_stack(CaptureState& state, arch::Caller caller,
                                                                protocol::InterceptedFunction function,
                                                                CaptureDepth depth) {
  const uint64_t generation = modules::generation.load(std::memory_order_relaxed);
  StackTraceCache::Entry& cache_entry = state.stack_trace_cache.find_or_create_entry(
      caller, depth == CaptureDepth::kInterpreterImport ? 0 : caller.sp,
      (generation << 16) | (std::to_underlying(depth) << 8) | std::to_underlying(function));
  if (cache_entry.get_stack_id() != 0) [[likely]] {
    return {cache_entry.get_stack_id(), cache_entry.get_attributes()};
  }
  return {unwind_and_store(state, caller, function, depth, cache_entry), cache_entry.get_attributes()};
}

// `long_capture_count` is stored in the depot record, because a program with many distinct stacks evicts each
// StackTraceCache entry before the stack recurs.
[[gnu::noinline]] DepotId capture_long_stack(CaptureState& state, arch::Caller caller,
                                             protocol::InterceptedFunction function, CachedStack short_stack,
                                             bool has_managed_frames) {
  const bool reaches_user_code = has_managed_frames || short_stack.attributes.reaches_user_code;
  const std::atomic_ref long_capture_count(
      depot::get_record<NativeStackRecord>(short_stack.id).long_capture_counts[reaches_user_code ? 1 : 0]);
  if (long_capture_count.load(std::memory_order_relaxed) >= kMaxLongCaptures) {
    short_stack.attributes.should_extend = false;
    return short_stack.id;
  }
  const CachedStack long_stack = find_or_capture_stack(state, caller, function, CaptureDepth::kLong);
  if (reaches_user_code || !long_stack.attributes.reaches_user_code)
    long_capture_count.fetch_add(1, std::memory_order_relaxed);
  return long_stack.id;
}

[[gnu::noinline]] bool is_watched_site(DepotId native_stack_id, DepotId location_id) {
  const protocol::WatchedSite watched_site = process.settings.watched_site;
  return native_stack_id != 0 &&
         watched_site.matches_position(depot::get_record<protocol::LocationRecord>(location_id).position) &&
         protocol::WatchedSite::compute_native_key(kLocalMemory, process.address_map.get_depot_address(),
                                                   native_stack_id) == watched_site.get_native_key();
}

}  // namespace

CapturedCallSite capture_call_site(ThreadState& thread, arch::Caller caller,
                                   protocol::InterceptedFunction function) {
  CaptureState& state = capture_states.get_state(thread);
  if (state.is_capturing) [[unlikely]] {
    return {protocol::CallSiteInfo(0, 0, thread.number), SamplingPriority::kNone};
  }
  state.is_capturing = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);

  ManagedLocation location;
  const protocol::Settings& settings = process.settings;
  const bool is_plain_run = (settings.exact | settings.delays | settings.watched_site.get_bits()) == 0;
  // With a JIT compiler, a user method may be at any depth and is indistinguishable from a library method.
  const bool needs_long_stacks = !is_plain_run || runtime::has_jit_compiler();
  CaptureDepth depth = needs_long_stacks ? CaptureDepth::kLong : CaptureDepth::kShort;
  if (runtime::has_interpreter()) {
    location = runtime::capture_location(thread);
    if (location.has_flag(ManagedLocation::kPending)) [[unlikely]] {
      location =
          runtime::store_pending_location(thread, !location.has_flag(ManagedLocation::kImporting) &&
                                                      is_interpreter_called_from_native(state, caller));
    }

    if (process.settings.exact != 0) depth = CaptureDepth::kExact;
    if (location.has_flag(ManagedLocation::kImporting))
      depth = runtime::is_extension_active(thread, location) ? CaptureDepth::kImport
                                                             : CaptureDepth::kInterpreterImport;
    if (location.has_flag(ManagedLocation::kMixed)) depth = CaptureDepth::kMixed;
  }

  auto [native_stack_id, attributes] = find_or_capture_stack(state, caller, function, depth);
  const bool is_from_runtime = attributes.is_from_runtime;
  if (attributes.should_extend) [[unlikely]] {
    native_stack_id =
        capture_long_stack(state, caller, function, {native_stack_id, attributes}, location.location_id != 0);
  }
  SamplingPriority priority =
      location.has_flag(ManagedLocation::kUserCode) ? SamplingPriority::kUser : SamplingPriority::kLibrary;
  if (location.has_flag(ManagedLocation::kImporting) || (location.location_id == 0 && is_from_runtime)) {
    priority = SamplingPriority::kNone;
  }

  if (!is_plain_run) [[unlikely]] {
    if (settings.watched_site.get_bits() != 0 && is_watched_site(native_stack_id, location.location_id))
      priority = SamplingPriority::kWatched;
    if (priority != SamplingPriority::kNone) inject_delay_if_enabled(DelayPoint::kHeap, caller.get_pc());
  }

  std::atomic_signal_fence(std::memory_order_seq_cst);
  state.is_capturing = false;
  return {protocol::CallSiteInfo(native_stack_id, location.location_id, thread.number), priority};
}

bool is_capturing() {
  return current_thread_state != nullptr && capture_states.get_state(*current_thread_state).is_capturing;
}

}  // namespace whofreed::agent::stacks
