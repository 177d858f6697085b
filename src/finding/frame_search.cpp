#include "finding/frame_search.h"

#include <algorithm>
#include <array>

namespace whofreed {
namespace {

template <class Predicate>
const Frame* find_first_frame(std::span<const Frame> frames, Predicate predicate) {
  const auto found = std::ranges::find_if(frames, predicate);
  return found == frames.end() ? nullptr : &*found;
}

// Matches wrappers that appear in every allocation, free or reference-count change, and therefore do not
// distinguish call sites.
bool is_allocator_frame(const Frame& frame) {
  constexpr std::array<std::string_view, 17> kAllocatorPrefixes{
      "whofreed_pool_", "PyObject_GC_",       "operator new", "operator delete", "PyMem_",
      "_PyMem_",        "Py_DECREF",          "Py_XDECREF",   "_Py_DECREF",      "_Py_XDECREF",
      "Py_INCREF",      "_Py_INCREF",         "_Py_Dealloc",  "__rust_",         "_PyObject_GC_",
      "_PyObject_New",  "PyType_GenericAlloc"};
  constexpr std::array<std::string_view, 10> kAllocatorSuffixes{
      "malloc", "Malloc", "calloc", "Calloc", "realloc", "Realloc", "free", "Free", "_GC_Del", "memalign"};
  const std::string_view name = frame.function;
  if (!frame.handle.empty()) return false;
  return std::ranges::any_of(kAllocatorPrefixes, [&](auto prefix) { return name.starts_with(prefix); }) ||
         std::ranges::any_of(kAllocatorSuffixes, [&](auto suffix) { return name.ends_with(suffix); });
}

}  // namespace

std::span<const Frame> get_top_native_frames(const Event& event) {
  const auto first_managed_frame =
      std::ranges::find_if(event.frames, [](auto& frame) { return frame.language != Language::kNative; });
  return {event.frames.begin(), first_managed_frame};
}

const Frame* find_responsible_frame(const Event& event) {
  const std::span<const Frame> native_frames = get_top_native_frames(event);
  const auto is_named_non_allocator = [](const Frame& frame) {
    return !frame.function.empty() && !is_allocator_frame(frame);
  };
  const auto is_outside_runtime = [](const Frame& frame) { return frame.origin != Origin::kRuntime; };
  if (const Frame* frame = find_first_frame(native_frames, [&](auto& candidate) {
        return is_outside_runtime(candidate) && is_named_non_allocator(candidate);
      }))
    return frame;
  if (const Frame* frame = find_first_frame(native_frames, is_outside_runtime)) return frame;
  if (event.role == Role::kBlocked && native_frames.size() < event.frames.size()) return nullptr;
  // If the interpreter itself allocates or frees an object, the Python line is the most useful location.
  if (event.role != Role::kUsed && native_frames.size() < event.frames.size() && !native_frames.empty() &&
      (native_frames.front().function == "PyObject_Malloc" ||
       native_frames.front().function == "PyObject_Free" || native_frames.front().function == "free")) {
    return nullptr;
  }
  // In a stripped interpreter, the first frame that has a symbol is rarely the responsible frame.
  const Frame* frame = find_first_frame(native_frames, [](auto& candidate) {
    return !is_allocator_frame(candidate) && !candidate.file.ends_with(".h") &&
           !candidate.module.starts_with("libc.");
  });
  return frame != nullptr && is_named_non_allocator(*frame) && !frame->function.starts_with("_PyEval_")
             ? frame
             : nullptr;
}

bool is_runtime_internal(const Event& event) {
  return std::ranges::all_of(get_top_native_frames(event),
                             [](const Frame& frame) { return frame.origin == Origin::kRuntime; });
}

bool has_function_containing(const Event& event, std::initializer_list<std::string_view> substrings) {
  return std::ranges::any_of(event.frames, [&](const Frame& frame) {
    return std::ranges::any_of(substrings,
                               [&](auto substring) { return frame.function.contains(substring); });
  });
}

const Frame* find_innermost_user_frame(const Event& event) {
  return find_first_frame(event.frames, [](auto& frame) { return frame.origin == Origin::kUser; });
}

const Frame* find_innermost_managed_frame(const Event& event) {
  return find_first_frame(event.frames, [](auto& frame) { return frame.language != Language::kNative; });
}

}  // namespace whofreed
