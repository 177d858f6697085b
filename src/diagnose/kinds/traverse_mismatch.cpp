#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {

Finding diagnose_traverse_mismatch(const ErrorDescription& error, const PythonCheckError& failure) {
  using enum protocol::PythonCheck;
  Finding finding = make_base_finding(Kind::kTraverseMismatch, error);
  const protocol::PythonEvent& python_event = failure.event;
  const std::vector<Frame>& frames = error.culprit_event.value().frames;
  std::string function_description =
      frames.empty() ? "a traverse function" : format_frame_name(frames.back());
  if (failure.referrer)
    function_description += std::format(", the traversal of {},", format_python_object(failure.referrer));
  std::string object_description = format_python_object(error.info.object);
  if (error.allocation_event && python_event.check != kVisitedDeallocated)
    object_description += std::format(" from {}", describe_site(*error.allocation_event));

  finding.remedy =
      "A traverse function must visit each reference that the object owns exactly once, and nothing else. "
      "An extra visit lets the collector clear an object that is still in use.";
  if (python_event.check == kVisitedDeallocated) {
    // Only --exact records the deallocation of an object that goes to its module's own free list.
    finding.partial = !error.free_event;
    finding.summary = std::format(
        "{} visits {} that {}", function_description, object_description,
        error.free_event ? describe_site(*error.free_event) + " had deallocated" : "has been deallocated");
    finding.remedy =
        "Stop visiting objects that are kept only for reuse, or set the field to null before releasing it "
        "(Py_CLEAR). If the field should own the object, a Py_INCREF is missing elsewhere.";
  } else if (python_event.check == kDeallocatedInTraverse) {
    finding.summary = std::format("{} deallocated {} while it traversed an object", function_description,
                                  format_python_object(error.info.object));
    finding.remedy =
        "A traverse function must not release references: the collector's lists are invalid while it runs, "
        "so "
        "a deallocation corrupts them. If a binding library generated the function, upgrade that library.";
  } else if (python_event.check == kPrematureClear) {
    finding.summary =
        std::format("the collection at {} cleared the attributes of {}, which native code still holds",
                    describe_site(error.use_event.value()), object_description);
    finding.remedy = std::format(
        "{} made the collector treat the object as unreachable. While native code shares an object, its "
        "reference must be included in the reference count, and must not be visited.",
        function_description);
  } else {
    finding.summary = std::format("{} reports a reference that it does not own to {}", function_description,
                                  object_description);
    finding.remarks.push_back(std::format(
        "Visits and local variables account for {} references, but the object's reference count is {}.",
        python_event.visit_count, python_event.refcount));
    if (python_event.is_proven == 0) {
      finding.remarks.emplace_back(
          "Hint only: the culprit is the most likely of the referrers that could not be tested. A missing "
          "Py_INCREF elsewhere would look the same.");
    }
  }
  return finding;
}

}  // namespace whofreed::diagnose
