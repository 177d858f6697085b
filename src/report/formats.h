// The output formats of a saved report.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "finding/finding.h"
#include "finding/json.h"
#include "report/report_format.h"
#include "report/text.h"

namespace whofreed::report {

std::string render_html(const Report& report);
std::string render_junit(const Report& report);
std::string render_sarif(const Report& report);

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const Report&, TextStyle);
};

inline constexpr std::array kFormats{
    Format{"text", ".txt", render_report},
    Format{"html", ".html", [](const Report& report, TextStyle) { return render_html(report); }},
    Format{"sarif", ".sarif", [](const Report& report, TextStyle) { return render_sarif(report); }},
    Format{"junit", ".xml", [](const Report& report, TextStyle) { return render_junit(report); }},
    Format{"json", ".json", [](const Report& report, TextStyle) { return to_json(report); }},
};

}  // namespace whofreed::report
