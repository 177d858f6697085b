#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {

Finding diagnose_missing_gil(const ErrorDescription& error) {
  Finding finding = make_base_finding(Kind::kMissingGil, error);
  const Event& call_event = error.use_event.value();
  finding.summary = std::format("{} called {} without holding the GIL", describe_site(call_event),
                                find_c_api_function(call_event));
  if (error.info.is_failed_check(protocol::PythonCheck::kMaybeMissingGil) &&
      error.info.get_if<PythonCheckError>()->event.is_proven == 0) {
    finding.remarks.emplace_back(
        "Hint only: the thread has no thread state of its own. The call is valid if it attached another "
        "thread's state by calling PyEval_RestoreThread through a pointer.");
  }
  finding.remedy =
      find_innermost_managed_frame(call_event) != nullptr
          ? "The call is in a region that has released the GIL. Move it out of that region, or reacquire "
            "the GIL around it."
          : "Acquire the GIL with PyGILState_Ensure before the call, and release it with "
            "PyGILState_Release.";
  return finding;
}

}  // namespace whofreed::diagnose
