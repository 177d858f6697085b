#include "diagnose/leaks/startup_sites.h"

#include <algorithm>
#include <ranges>

#include "finding/frame_search.h"
#include "runtimes/cpython/paths.h"
#include "runtimes/runtime_modules.h"

namespace whofreed::diagnose {
namespace {

std::string_view get_module_name(const target::RawNativeFrame& frame) {
  return std::string_view(frame.path).substr(frame.path.rfind('/') + 1);
}

// The agent omits importlib's frames above the innermost other frame and below a module body, and records a
// gap instead.
bool is_in_import(const std::vector<target::RawManagedFrame>& frames) {
  for (size_t i = 0; i < frames.size(); ++i) {
    if (cpython::is_importlib_file(frames[i].file) ||
        (frames[i].after_gap && (i == 0 || frames[i - 1].function == "<module>")))
      return true;
  }
  return false;
}

}  // namespace

bool is_runtime_code(const target::RawNativeFrame& frame) {
  return runtimes::is_runtime_module(get_module_name(frame));
}

bool is_runtime_stack(const target::RawStack& stack) {
  return stack.managed_frames.empty() && std::ranges::all_of(stack.native_frames, is_runtime_code);
}

bool is_startup_stack(const target::RawStack& stack) {
  return is_in_import(stack.managed_frames) ||
         std::ranges::any_of(stack.native_frames, [](const target::RawNativeFrame& frame) {
           return starts_with_any(get_module_name(frame), {"ld-linux", "ld-2."});
         });
}

bool is_python_stack(const target::RawStack& stack) {
  using enum protocol::InterceptedFunction;
  return !stack.managed_frames.empty() ||
         (stack.intercepted_function >= kPyMemMalloc && stack.intercepted_function <= kPyObjectRealloc) ||
         std::ranges::any_of(stack.native_frames, cpython::is_interpreter_module, get_module_name);
}

bool is_initializer_event(const Event& event) {
  if (has_function_containing(event, {"pthread_once", "__libc_csu_init"})) return true;
  // From glibc 2.34, __libc_start_main calls the constructors itself, and `main` through another function.
  const auto outermost_frames = event.frames | std::views::reverse |
                                std::views::filter([](const Frame& frame) { return !frame.inlined; }) |
                                std::views::take(3) | std::ranges::to<std::vector>();
  return outermost_frames.size() == 3 && outermost_frames[1].function.starts_with("__libc_start_main") &&
         outermost_frames[2].module != outermost_frames[1].module && !outermost_frames[2].function.empty() &&
         outermost_frames[2].function != "main";
}

}  // namespace whofreed::diagnose
