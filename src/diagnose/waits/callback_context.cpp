#include "diagnose/waits/callback_context.h"

#include <algorithm>

#include "finding/frame_search.h"

namespace whofreed::diagnose {
namespace {

// Returns whether managed code called a native library that called back into managed code.
bool is_native_callback(const Event& event) {
  int layer_count = 0;
  for (const Frame& frame : event.frames) {
    const bool is_managed = frame.language != Language::kNative;
    if (layer_count == 1 ? !is_managed && frame.origin != Origin::kRuntime : is_managed) ++layer_count;
  }
  return layer_count >= 3;
}

}  // namespace

CallbackContext find_callback_context(const ThreadDescription& thread) {
  if (has_function_containing(
          thread.event, {"__del__", "finalize.__call__", "_dealloc", "_Py_Dealloc", "PyObject_CallFinalizer",
                         "PyObject_ClearWeakRefs", ".Finalize", ".finalize", "Cleanable.clean"})) {
    return CallbackContext::kFinalizer;
  }
  if (thread.activity.is_collecting) return CallbackContext::kGarbageCollection;
  const bool enters_python = has_function_containing(thread.event, {"PyGILState_Ensure"});
  return enters_python || is_native_callback(thread.event) ? CallbackContext::kNativeCallback
                                                           : CallbackContext::kNone;
}

bool has_collector_frame(const Event& event) {
  return has_function_containing(event, {"gc_collect", "_PyGC_Collect", "collect_with_callback",
                                         "delete_garbage", "finalize_garbage"}) ||
         std::ranges::contains(event.frames, "collect", &Frame::function);
}

}  // namespace whofreed::diagnose
