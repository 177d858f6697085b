#include <algorithm>
#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "diagnose/kinds/object_format.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

bool is_thread_exit_at_shutdown(const ErrorDescription& error) {
  return error.info.is<CrashError>() && error.use_event && error.is_during_shutdown &&
         std::ranges::contains(error.use_event->frames, "PyThread_exit_thread", &Frame::function);
}

bool is_freed_by_shutdown(const ErrorDescription& error) {
  if (!error.use_event || !is_freed_by_finalization(error) || error.info.is<DoubleFreeError>()) return false;
  return error.is_after_shutdown || error.is_cross_thread();
}

}  // namespace

bool is_caused_by_shutdown(const ErrorDescription& error) {
  return is_freed_by_shutdown(error) || is_thread_exit_at_shutdown(error);
}

Finding diagnose_use_after_shutdown(const ErrorDescription& error) {
  Finding finding = make_base_finding(Kind::kUseAfterShutdown, error);
  Event use_event = error.use_event.value();
  finding.remedy =
      "Release Python objects and stop native threads before the interpreter shuts down, for instance from "
      "a function registered with atexit. Code that may run later, such as a static destructor, should test "
      "Py_IsInitialized and leak the object if it is false.";
  if (error.info.is<ClearedTypeError>()) {
    const target::PythonObject& object = error.info.object.value();
    finding.summary = std::format(
        "{} crashed during shutdown, on the type {} that had been cleared before its instances",
        describe_site(use_event), object.class_name.empty() ? object.type_name : object.class_name);
    finding.remedy =
        "At shutdown a type may lose its module, dictionary and bases while instances remain. Keep what a "
        "deallocator needs in the instance, or do the work in tp_finalize, which runs before anything is "
        "cleared.";
  } else if (is_thread_exit_at_shutdown(error)) {
    const auto exit_frame = std::ranges::find(use_event.frames, "PyThread_exit_thread", &Frame::function);
    use_event.frames.erase(use_event.frames.begin(), exit_frame);
    finding.summary = std::format(
        "{} tried to acquire the GIL in {} during shutdown, so the interpreter terminated the thread and "
        "that aborted the process",
        describe_site(use_event), use_event.thread.label);
  } else if (error.free_event) {
    finding.summary = std::format("{} used {} that the interpreter's shutdown had freed",
                                  format_location(error, use_event), format_block(error));
    if (error.is_cross_thread() && is_runtime_internal(use_event)) {
      finding.severity = Severity::kNote;
      finding.remedy =
          "This is a race inside the interpreter, with a daemon thread that it is terminating. Joining the "
          "thread before exit avoids it.";
    }
  } else {
    finding.summary = std::format("{} called {} after the interpreter had shut down",
                                  describe_site(use_event), find_c_api_function(use_event));
  }
  return finding;
}

}  // namespace whofreed::diagnose
