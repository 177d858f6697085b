#include "diagnose/kinds/early_finalizer.h"

#include <format>

#include "diagnose/kinds/object_format.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "runtimes/runtime_modules.h"
#include "target/runtime_support.h"

namespace whofreed::diagnose {
namespace {

// Returns the collector whose finalizer or cleaner thread caused `free_event`, or null.
const target::TracingCollector* find_finalizing_collector(const Event& free_event) {
  const Frame* managed_frame = find_innermost_managed_frame(free_event);
  const std::string& thread_name = free_event.thread.name;
  if (managed_frame == nullptr || !runtimes::is_finalizer_or_cleaner_thread(thread_name)) return nullptr;
  if (const auto& collector = target::get_runtime(managed_frame->language).collector) return &*collector;
  // The finalizer called into another runtime, such as an embedded interpreter.
  for (const target::RuntimeSupport* runtime : target::kRuntimes) {
    if (runtime->collector && (runtime->descriptor->is_finalizer_thread(thread_name) ||
                               runtime->descriptor->is_cleaner_thread(thread_name)))
      return &*runtime->collector;
  }
  return nullptr;
}

// Returns the type whose finalizer ran. A Cleaner's action is a different object from the unreachable one, so
// it does not identify the type.
std::string find_wrapper_type(const target::TracingCollector& collector, const Event& free_event) {
  for (const Frame& frame : free_event.frames) {
    const std::string_view function_name = frame.function;
    if (collector.is_finalizer_method(function_name) && frame.origin != Origin::kRuntime)
      return std::string(function_name.substr(0, function_name.rfind('.')));
  }
  const std::string_view builtin_wrapper =
      collector.find_builtin_wrapper != nullptr ? collector.find_builtin_wrapper(free_event) : "";
  return std::string(builtin_wrapper.empty() ? "wrapper" : builtin_wrapper);
}

// Returns the frame of the native function that managed code called, or null.
const Frame* find_native_entry_frame(const Event& event) {
  const Frame* entry_frame = nullptr;
  if (find_innermost_managed_frame(event) == nullptr) return entry_frame;
  for (const Frame& frame : get_top_native_frames(event)) {
    if (frame.origin != Origin::kRuntime && !frame.function.empty()) entry_frame = &frame;
  }
  return entry_frame;
}

std::string format_native_call_site(const Event& event) {
  const Frame* user_frame = find_innermost_user_frame(event);
  const Frame* entry_frame = find_native_entry_frame(event);
  if (user_frame == nullptr || entry_frame == nullptr || format_source_location(*user_frame).empty())
    return describe_site(event);
  return std::format("{} ({})", format_frame_name(*entry_frame), format_source_location(*user_frame));
}

}  // namespace

void attribute_to_finalizer(const ErrorDescription& error, Finding& finding) {
  const target::TracingCollector* collector =
      error.free_event ? find_finalizing_collector(*error.free_event) : nullptr;
  if (collector == nullptr) return;
  const std::string wrapper_type = find_wrapper_type(*collector, *error.free_event);
  const std::string_view thread_description =
      runtimes::matches_any_runtime(&runtimes::Descriptor::is_finalizer_thread, error.free_event->thread.name)
          ? "the finalizer thread"
          : "a cleaner thread";
  if (finding.kind == Kind::kDoubleFree) {
    finding.remedy = std::format(
        "The {} releases a handle that has another owner. Give the handle a single owner, and have the "
        "other clear its copy{}{}.",
        wrapper_type, collector->cancel_finalizer_api.empty() ? "" : " or call ",
        collector->cancel_finalizer_api);
    return;
  }
  const Frame* entry_frame = error.use_event ? find_native_entry_frame(*error.use_event) : nullptr;
  if (error.is_cross_thread()) {
    finding.summary = std::format("{} released {} in {} while {} still needed it in {}", thread_description,
                                  format_block(error), format_native_call_site(*error.free_event),
                                  error.use_event->thread.label, format_native_call_site(*error.use_event));
  } else if (error.use_event) {
    finding.remedy =
        "Finalizers run in an unspecified order, so one must not use a handle that another releases. "
        "Release the dependent handle first, explicitly, or have it hold a counted reference to its owner.";
    return;
  }
  finding.remedy = std::format(
      "The {} became unreachable while native code still held its handle. Keep it alive until {} returns, "
      "with {}.",
      wrapper_type, entry_frame != nullptr ? format_frame_name(*entry_frame) : "the last native call",
      collector->keep_alive_api);
}

}  // namespace whofreed::diagnose
