// Renders JUnit XML: one passing test case with the coverage, and one test case per finding.

#include <format>

#include "report/formats.h"
#include "report/markup.h"

namespace whofreed::report {

std::string render_junit(const Report& report) {
  std::string test_cases = std::format(
      R"(    <testcase classname="whofreed" name="coverage"><system-out>{}</system-out></testcase>)"
      "\n",
      escape_markup_lines(render_summary(report, {})));
  const auto append_test_case = [&](const Finding& finding, const std::string& body) {
    test_cases += std::format(R"(    <testcase classname="whofreed.{}" name="{} [{}]">{}</testcase>)"
                              "\n",
                              get_enum_name(finding.kind), escape_markup(finding.summary),
                              escape_markup(finding.fingerprint), body);
  };
  for (const Finding& finding : report.findings) {
    const std::string text = escape_markup_lines(render_finding(finding, {}));
    append_test_case(finding,
                     finding.severity == Severity::kNote
                         ? std::format("<system-out>{}</system-out>", text)
                         : std::format(R"(<failure type="{}" message="{}">{}</failure>)",
                                       get_enum_name(finding.kind), escape_markup(finding.summary), text));
  }
  for (const Finding& finding : report.suppressed)
    append_test_case(finding, std::format(R"(<skipped message="suppressed by {}"/>)",
                                          escape_markup(finding.suppressed_by)));
  return std::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="whofreed" tests="{}" failures="{}" errors="0" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                     1 + report.findings.size() + report.suppressed.size(),
                     report.count_findings(Severity::kError), report.suppressed.size(), test_cases);
}

}  // namespace whofreed::report
