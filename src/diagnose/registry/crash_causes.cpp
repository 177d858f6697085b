#include "diagnose/registry/crash_causes.h"

#include <algorithm>
#include <ranges>

#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "protocol/poison_encoding.h"
#include "runtimes/cpython/paths.h"

namespace whofreed::diagnose {
namespace {

std::string get_responsible_function(const Event& event) {
  const Frame* frame = find_responsible_frame(event);
  return frame == nullptr ? "" : frame->function;
}

// Identifies the user's statement, or without one the innermost function outside the runtime.
std::string compute_statement_key(const Event& event) {
  const Frame* frame = find_innermost_user_frame(event);
  return frame == nullptr ? get_responsible_function(event)
                          : frame->function + format_source_location(*frame);
}

// Identifies the native function that the statement called. One Python line may call several.
std::string compute_callee_key(const Event& event) {
  for (const Frame& frame : get_top_native_frames(event) | std::views::reverse) {
    if (frame.origin != Origin::kRuntime) return frame.module + frame.function;
  }
  return {};
}

}  // namespace

StaleBlock StaleBlock::read_from(const target::HeapReader& heap, const target::Block& block) {
  return {block.range, heap.read_poisoned_words(block) |
                           std::views::transform(protocol::PointerTag::strip_tag) |
                           std::ranges::to<std::vector>()};
}

bool StaleBlock::contains_invalid_pointer(const CrashError& crash) const {
  if (!crash.access) return false;
  const uint64_t pointer =
      crash.access->type == arch::MemoryAccess::kJump ? crash.access->address : crash.access->base;
  // Most blocks contain a zero, so a null pointer counts only while the thread is working on the block.
  return std::ranges::contains(words, pointer) &&
         (pointer >= kNullAddressLimit ||
          std::ranges::any_of(crash.signal.registers.values,
                              [&](uint64_t value) { return range.contains(value); }));
}

bool is_in_reported_call(const Finding& earlier, const Event& event) {
  const Event* use_event = earlier.find_event(Role::kUsed);
  if (use_event == nullptr || use_event->thread.number != event.thread.number) return false;
  const std::string statement_key = compute_statement_key(event);
  return !statement_key.empty() && statement_key == compute_statement_key(*use_event) &&
         compute_callee_key(event) == compute_callee_key(*use_event);
}

bool is_interpreter_failure_after(const Finding& earlier, const Event& crash_event, const CrashError& crash) {
  const bool is_invalid_call = earlier.kind == Kind::kMissingGil || earlier.kind == Kind::kUseAfterShutdown;
  if (!is_invalid_call && earlier.kind != Kind::kTraverseMismatch && !earlier.object_type) return false;
  const bool is_interpreter_fault = crash.signal.code > 0 && !crash_event.frames.empty() &&
                                    cpython::is_interpreter_module(crash_event.frames.front().module);
  if (!is_interpreter_fault && !has_function_containing(crash_event, {"Py_FatalError", "fatal_error"}))
    return false;
  // Only the first of a function's invalid calls is reported.
  const Event* use_event = earlier.find_event(Role::kUsed);
  return is_runtime_internal(crash_event) ||
         (is_invalid_call && use_event != nullptr &&
          get_responsible_function(*use_event) == get_responsible_function(crash_event));
}

}  // namespace whofreed::diagnose
