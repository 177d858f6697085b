// Serializes a report to JSON and parses it back.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed {

inline constexpr int kReportFormatVersion = 1;
inline constexpr size_t kMaxReportMegabytes = 512;

std::string to_json(const Report& report);

// Throws std::runtime_error, with the reason, if `text` is not a valid report.
Report report_from_json(std::string_view text);

}  // namespace whofreed
