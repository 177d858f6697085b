#include "diagnose/diagnoses.h"

#include <algorithm>

#include "diagnose/kinds/error_diagnoses.h"
#include "finding/frame_search.h"
#include "runtimes/cpython/paths.h"

namespace whofreed::diagnose {
namespace {

using protocol::PythonCheck;

// A visitor of ErrorDetails.
struct DiagnosisSelector {
  const ErrorDescription& error;

  Finding operator()(const UseAfterFreeError& details) const {
    return diagnose_use_after_free(error, details);
  }
  Finding operator()(const DoubleFreeError& details) const { return diagnose_double_free(error, details); }
  Finding operator()(const InvalidFreeError& details) const { return diagnose_invalid_free(error, details); }
  Finding operator()(const UninitializedPointerError& details) const {
    return diagnose_uninitialized_use(error, details);
  }
  Finding operator()(const UseAfterReturnError& details) const {
    return diagnose_use_after_return(error, details);
  }
  Finding operator()(const CrashError& details) const { return diagnose_crash(error, details); }
  Finding operator()(const OverReleaseError& details) const { return diagnose_over_release(error, details); }
  Finding operator()(const ClearedTypeError& /*details*/) const { return diagnose_use_after_shutdown(error); }
  Finding operator()(const HeapOverflowError& details) const {
    return diagnose_heap_overflow(error, details);
  }
  Finding operator()(const PythonCheckError& details) const {
    switch (details.event.check) {
      case PythonCheck::kMissingGil:
      case PythonCheck::kMaybeMissingGil:
        return diagnose_missing_gil(error);
      case PythonCheck::kCallAfterShutdown:
        return diagnose_use_after_shutdown(error);
      default:
        return error.culprit_event ? diagnose_traverse_mismatch(error, details)
                                   : diagnose_over_release(error, details);
    }
  }
};

}  // namespace

bool is_false_positive(const ErrorDescription& error) {
  // While it handles a fatal error, the interpreter frees memory without holding the GIL.
  if (error.info.is_failed_check(PythonCheck::kMissingGil))
    return is_runtime_internal(error.use_event.value()) &&
           has_function_containing(*error.use_event, {"Py_FatalError"});
  // A thread that runs interpreter code without its own thread state must be using another thread's.
  return error.info.is_failed_check(PythonCheck::kMaybeMissingGil) &&
         std::ranges::any_of(error.use_event.value().frames, cpython::is_interpreter_module, &Frame::module);
}

Finding diagnose_error(const ErrorDescription& error) {
  if (is_caused_by_shutdown(error)) return diagnose_use_after_shutdown(error);
  return std::visit(DiagnosisSelector{error}, error.info.details);
}

}  // namespace whofreed::diagnose
