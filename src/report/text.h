// Renders findings and reports as human-readable text.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed::report {

struct TextStyle {
  bool use_color = false;
  bool show_process = false;
  bool show_suppressions = false;  // append a matching suppression to each finding

  // Enables color if `descriptor` is a terminal, unless NO_COLOR is set or TERM is "dumb".
  static TextStyle from_descriptor(int descriptor);
};

std::string render_finding(const Finding& finding, TextStyle style);

// Renders the finding totals and the coverage. The result is one line if there are no findings.
std::string render_summary(const Report& report, TextStyle style);
// Renders the threads of an inspection, the findings and the summary.
std::string render_report(const Report& report, TextStyle style);

}  // namespace whofreed::report
