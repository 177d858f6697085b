#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"

namespace whofreed::diagnose {

Finding diagnose_use_after_return(const ErrorDescription& error, const UseAfterReturnError& use) {
  Finding finding = make_base_finding(Kind::kUseAfterReturn, error);
  finding.summary = std::format("{} used a local variable of {}, which had already returned",
                                format_location(error, error.use_event.value()),
                                format_location(error, error.free_event.value()));
  finding.events.back().detail = "by returning";
  if (use.is_ambiguous) {
    finding.remarks.emplace_back(
        "Hint only: an active frame has since reused that stack address, and may also have passed it on.");
  }
  finding.remedy =
      "A pointer or reference to the variable was passed to another thread, and outlived its frame. Pass a "
      "copy or a heap object, or wait for that thread before returning.";
  return finding;
}

}  // namespace whofreed::diagnose
