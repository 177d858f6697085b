#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

std::string format_release_clause(const ErrorDescription& error) {
  return std::format("that {} had already released{}",
                     error.free_event ? format_location(error, *error.free_event) : "unknown code",
                     format_free_context(error));
}

std::string format_over_release_remedy(
    std::string_view caveat = "The release that freed it may be correct.") {
  return std::format(
      "{} Look in the native code that handles the object for a reference that is released twice, or that "
      "is borrowed and then stored, returned or passed to a function that steals it. That code needs a "
      "Py_INCREF.",
      caveat);
}

}  // namespace

Finding diagnose_over_release(const ErrorDescription& error, const OverReleaseError& release) {
  Finding finding = make_base_finding(Kind::kOverRelease, error);
  if (error.use_event) {
    finding.summary =
        std::format("{} {} {} {}", format_location(error, *error.use_event),
                    release.is_deallocation ? "tried to deallocate" : "changed the reference count of",
                    format_block(error), format_release_clause(error));
  } else {
    finding.summary = std::format("the reference count of {} {} was changed again", format_block(error),
                                  format_release_clause(error));
    finding.remarks.emplace_back("Run again with --exact to see the instruction.");
  }
  finding.remedy = format_over_release_remedy();
  return finding;
}

Finding diagnose_over_release(const ErrorDescription& error, const PythonCheckError& failure) {
  Finding finding = make_base_finding(Kind::kOverRelease, error);
  if (failure.event.check == protocol::PythonCheck::kStaticDeallocated) {
    finding.summary =
        std::format("the reference count of {}, which must never be deallocated, reached zero in {}",
                    format_python_object(error.info.object), describe_site(error.use_event.value()));
    finding.remedy = format_over_release_remedy("This last release may be correct.");
  } else if (failure.event.check == protocol::PythonCheck::kRefcountTooLow) {
    finding.summary = std::format("{} has {} references, but its reference count is only {}",
                                  format_python_object(error.info.object), failure.event.visit_count,
                                  failure.event.refcount);
    finding.remedy = format_over_release_remedy("The incorrect reference count was detected afterwards.");
  } else {
    finding.summary = std::format("{} still holds {} {}", format_python_object(failure.referrer),
                                  format_block(error), format_release_clause(error));
    finding.remedy = format_over_release_remedy();
  }
  return finding;
}

}  // namespace whofreed::diagnose
