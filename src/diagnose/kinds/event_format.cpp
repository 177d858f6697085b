#include "diagnose/kinds/event_format.h"

#include <algorithm>

#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {

std::string format_location(const ErrorDescription& error, const Event& event) {
  return describe_site(event) + (error.is_cross_thread() ? " in " + event.thread.label : "");
}

bool is_freed_by_finalization(const ErrorDescription& error) {
  if (!error.free_event || !error.info.block) return false;
  const Event& free_event = *error.free_event;
  const bool has_finalize_frame = has_function_containing(free_event, {"Py_Finalize"});
  // The stack may be truncated, but finalization nearly always runs in the main thread.
  if ((error.info.block->context & protocol::context::kFinalizing) != 0)
    return has_finalize_frame || free_event.thread.number == Thread::kMainNumber;
  const Frame* responsible_frame = find_responsible_frame(free_event);
  return (error.info.block->context & protocol::context::kFinalized) != 0 && has_finalize_frame &&
         (responsible_frame == nullptr || responsible_frame->origin == Origin::kRuntime);
}

std::string format_free_context(const ErrorDescription& error) {
  if (!error.free_event || !error.info.block) return {};
  std::string text = error.free_operation.is_in_weakref_callback ? " in a weakref callback" : "";
  const auto is_finalizer = [](const Frame& frame) {
    return frame.function == "__del__" || frame.function.ends_with(".__del__");
  };
  if (std::ranges::any_of(error.free_event->frames, is_finalizer)) text = " in a __del__ method";
  if (is_freed_by_finalization(error)) return text + " at interpreter shutdown";
  return (error.info.block->context & protocol::context::kCollecting) != 0
             ? text + " during a garbage collection"
             : text;
}

std::string find_c_api_function(const Event& call_event) {
  std::string function_name = "the C API";
  for (const Frame& frame : get_top_native_frames(call_event)) {
    if (frame.origin != Origin::kRuntime) break;
    if (frame.function.starts_with("Py") || frame.function.starts_with("_Py")) function_name = frame.function;
  }
  return function_name;
}

std::string_view get_access_verb(const arch::MemoryAccess& access) {
  if (access.type == arch::MemoryAccess::kJump) return "jumped into";
  return access.type == arch::MemoryAccess::kWrite ? "wrote to" : "read";
}

}  // namespace whofreed::diagnose
