#include "report/folding.h"

#include <algorithm>
#include <format>
#include <span>

#include "finding/frame_search.h"
#include "runtimes/cpython/paths.h"

namespace whofreed::report {
namespace {

constexpr size_t kMaxTopRuntimeFrames = 4;
constexpr size_t kMaxTopLibraryFrames = 7;
constexpr size_t kMaxUserFrames = 6;

// Runtime frames are hidden, except at the top of the stack when the responsible frame is in the runtime.
size_t count_visible_runtime_frames(const Event& event) {
  const std::span<const Frame> top_native_frames = get_top_native_frames(event);
  const Frame* responsible_frame = find_responsible_frame(event);
  if (event.role == Role::kCulprit && event.frames.size() == 1) return top_native_frames.size();
  if (responsible_frame == nullptr || responsible_frame->origin != Origin::kRuntime) return 1;
  const auto first_eval_frame = std::ranges::find_if(
      top_native_frames, [](auto& frame) { return frame.function.starts_with("_PyEval_"); });
  return std::min<size_t>(responsible_frame - top_native_frames.data() + kMaxTopRuntimeFrames,
                          first_eval_frame - top_native_frames.begin());
}

std::vector<bool> select_visible_frames(const Event& event) {
  const std::vector<Frame>& frames = event.frames;
  const size_t visible_runtime_frame_count = count_visible_runtime_frames(event);
  std::vector<bool> is_visible(frames.size());
  size_t library_frame_count = 0;
  size_t user_frame_count = 0;
  const Frame* library_entry_frame = nullptr;
  for (const Frame& frame : frames) {
    const size_t i = &frame - frames.data();
    if (frame.origin == Origin::kRuntime) {
      is_visible[i] = i < visible_runtime_frame_count && (i == 0 || !frame.function.empty());
    } else if (frame.origin == Origin::kLibrary) {
      is_visible[i] = user_frame_count == 0 && library_frame_count++ < kMaxTopLibraryFrames;
      library_entry_frame = &frame;
    } else if (user_frame_count++ < kMaxUserFrames) {
      is_visible[i] = true;
      // Also show the library function that the user's code called.
      if (library_entry_frame != nullptr) is_visible[library_entry_frame - frames.data()] = true;
    }
  }
  // For a blocked thread, libc's entry point is more informative than its innermost helper function.
  const auto first_non_libc_frame =
      std::ranges::find_if(frames, [](const Frame& frame) { return !frame.module.starts_with("libc."); });
  if (event.role == Role::kBlocked && first_non_libc_frame - frames.begin() > 1 &&
      !std::prev(first_non_libc_frame)->function.empty()) {
    is_visible.front() = false;
    is_visible[first_non_libc_frame - frames.begin() - 1] = true;
  }
  return is_visible;
}

}  // namespace

std::vector<StackRow> make_expanded_rows(const Event& event) {
  std::vector<StackRow> rows;
  for (const Frame& frame : event.frames) {
    const bool is_dispatch_frame =
        frame.function.empty() || frame.function.starts_with("_Py") || frame.function.contains("ectorcall");
    if (!is_dispatch_frame || !cpython::is_interpreter_module(frame.module) || &frame == event.frames.data())
      rows.push_back({.frame = &frame});
  }
  if (event.truncated) rows.push_back({.omission_text = "more frames"});
  return rows;
}

std::vector<StackRow> make_folded_rows(const Event& event) {
  const std::vector<bool> is_visible = select_visible_frames(event);
  std::vector<StackRow> rows;
  size_t omitted_count = 0;
  bool has_gap = false;
  // `omitted_count` excludes runtime frames, because some occur between any two Python frames.
  const auto flush_omitted_frames = [&] {
    if (has_gap || omitted_count != 0) {
      rows.push_back({.omission_text = has_gap ? "more frames"
                                               : std::format("{} more frame{}", omitted_count,
                                                             omitted_count == 1 ? "" : "s")});
    }
    omitted_count = 0;
    has_gap = false;
  };
  for (size_t i = 0; i < event.frames.size(); ++i) {
    const Frame& frame = event.frames[i];
    has_gap = has_gap || frame.after_gap;
    if (!is_visible[i]) {
      omitted_count += frame.origin == Origin::kRuntime ? 0 : 1;
      continue;
    }
    flush_omitted_frames();
    rows.push_back({.frame = &frame});
  }
  // Frames below the user's code are mostly thread startup, so their omission is not reported.
  if (rows.empty() || rows.back().frame->origin != Origin::kUser) flush_omitted_frames();
  return rows;
}

}  // namespace whofreed::report
