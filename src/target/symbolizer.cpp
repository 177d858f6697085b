#include "target/symbolizer.h"

#include <algorithm>

#include "runtimes/cpython/paths.h"
#include "target/frame_origin.h"
#include "target/runtime_support.h"

namespace whofreed::target {

namespace fs = std::filesystem;

void Symbolizer::add_jit_frame(Frame frame, const fs::path& working_directory, std::vector<Frame>& out) {
  if (const RuntimeSupport& runtime = get_runtime(frame.language); runtime.resolve_source != nullptr)
    runtime.resolve_source(frame, working_directory);
  if (frame.file.starts_with('/')) frame.source = source_files_.get_line(frame.file, frame.line);
  if (!frame.source.empty()) frame.origin = Origin::kUser;
  out.push_back(std::move(frame));
}

void Symbolizer::add_native_frames(const RawNativeFrame& raw_frame, std::vector<Frame>& out) {
  if (raw_frame.path.empty()) {
    out.push_back({.after_gap = raw_frame.after_gap});
    return;
  }
  const size_t first_index = out.size();
  std::vector<Frame> frames =
      module_cache_.get_module(raw_frame.path).symbolize_address(raw_frame.offset, raw_frame.build_id);
  if (!raw_frame.handle_type.empty()) {
    // The contract function already has a frame, unless it made a tail call.
    if (out.empty() || out.back().function != raw_frame.function)
      out.push_back(
          {.function = raw_frame.function, .module = frames.back().module, .offset = raw_frame.offset});
    out.back().handle = raw_frame.handle_type;
    return;
  }
  for (Frame& frame : frames) {
    if (is_runtime_frame(frame)) {
      frame.origin = Origin::kRuntime;
    } else if (!is_installed_path(raw_frame.path) && !is_installed_path(frame.file)) {
      frame.has_embedded_line_info = frame.line != 0;
      frame.source = source_files_.get_line(frame.file, frame.line);
      if (!frame.source.empty()) frame.origin = Origin::kUser;
    }
    out.push_back(std::move(frame));
  }
  out[first_index].after_gap = raw_frame.after_gap;
}

void Symbolizer::add_managed_frame(const RawManagedFrame& raw_frame, const fs::path& working_directory,
                                   std::vector<Frame>& out) {
  if (!raw_frame.has_started) return;
  Frame frame{.language = Language::kPython,
              .function = raw_frame.function,
              .file = raw_frame.file,
              .line = raw_frame.line,
              .after_gap = raw_frame.after_gap};
  std::error_code ignored;
  if (fs::is_regular_file(working_directory / raw_frame.file, ignored))
    frame.file = (working_directory / raw_frame.file).lexically_normal();
  if (!raw_frame.is_qualified)
    frame.function = source_files_.qualify_python_name(frame.file, raw_frame.first_line, raw_frame.function);
  if (raw_frame.file.starts_with("<frozen ")) {
    frame.origin = Origin::kRuntime;
  } else if (!cpython::is_library_file(raw_frame.file)) {
    frame.origin = Origin::kUser;
  }
  if (frame.origin == Origin::kUser || source_policy_ == SourceLinePolicy::kAllFrames)
    frame.source = source_files_.get_line(frame.file, frame.line);
  out.push_back(std::move(frame));
}

Event Symbolizer::make_event(Role role, Thread thread, const RawStack& stack,
                             const fs::path& working_directory) {
  Event event{.role = role, .thread = std::move(thread), .frames = symbolize_stack(stack, working_directory)};
  // The line is removed only now, because it decides the origin, on which the fingerprint depends.
  for (Frame& frame : event.frames) {
    if (!frame.source.empty() && !SourceFiles::is_quotable(frame.file)) frame.source.clear();
  }
  if (stack.in_weak_callback) event.detail = "in a weakref callback";
  event.truncated = stack.truncated || std::ranges::any_of(event.frames, &Frame::after_gap);
  return event;
}

std::vector<Frame> Symbolizer::symbolize_stack(const RawStack& stack, const fs::path& working_directory) {
  std::vector<Frame> out;
  module_cache_.preload_modules({&stack, 1});
  auto managed_frame = stack.managed_frames.begin();
  const auto add_remaining_managed_frames = [&] {
    for (; managed_frame != stack.managed_frames.end(); ++managed_frame)
      add_managed_frame(*managed_frame, working_directory, out);
  };
  for (const RawNativeFrame& native_frame : stack.native_frames) {
    for (const Frame& frame : native_frame.jit_frames.value_or(std::vector<Frame>{}))
      add_jit_frame(frame, working_directory, out);
    if (!native_frame.jit_frames) add_native_frames(native_frame, out);
    if (!native_frame.in_eval_loop) continue;
    // After a gap, managed frames can no longer be matched to evaluation loop frames.
    for (bool reached_entry_frame = false;
         !reached_entry_frame && managed_frame != stack.managed_frames.end(); ++managed_frame) {
      if (managed_frame->after_gap) {
        add_remaining_managed_frames();
        break;
      }
      add_managed_frame(*managed_frame, working_directory, out);
      reached_entry_frame = managed_frame->is_entry_frame;
    }
  }
  const size_t native_end = out.size();
  add_remaining_managed_frames();
  const bool is_native_truncated = !stack.native_frames.empty() && stack.truncated &&
                                   std::ranges::none_of(stack.native_frames, &RawNativeFrame::in_eval_loop);
  if (is_native_truncated && native_end < out.size()) out[native_end].after_gap = true;
  const std::string entry_function(stack.called_function_name.empty()
                                       ? to_function_name(stack.intercepted_function)
                                       : stack.called_function_name);
  if (!entry_function.empty() && (out.empty() || out.front().function != entry_function))
    out.insert(out.begin(), {.origin = Origin::kRuntime, .function = entry_function});
  return out;
}

}  // namespace whofreed::target
