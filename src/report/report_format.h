// Formatting functions that all report formats share.
#pragma once

#include <string>
#include <vector>

#include "finding/finding.h"

namespace whofreed::report {

// Returns, for example, `freed by thread 2`.
std::string format_event_heading(Kind kind, const Event& event);
std::string format_frame_label(const Frame& frame);
std::string format_module_and_line(const Frame& frame);
// Returns, for example, `seen 3 times in 2 reports`, or an empty string for a single occurrence.
std::string format_occurrence_count(const Finding& finding);
// Returns, for example, `1 error and 2 notes in 3 instrumented processes`.
std::string format_totals(const Report& report);
// Returns the notes on the whole report: coverage gaps, suppressions and missing symbols.
std::vector<std::string> format_footnotes(const Report& report);

}  // namespace whofreed::report
