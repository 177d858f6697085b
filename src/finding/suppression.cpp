#include "finding/suppression.h"

#include <fnmatch.h>

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

namespace whofreed {

bool Suppression::matches(const Finding& finding) const {
  const auto matches_pattern = [](const std::string& pattern, const std::string& text) {
    return pattern.empty() || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  const auto matches_frame = [&](const Frame& frame) {
    return matches_pattern(function, frame.function) && matches_pattern(module, frame.module) &&
           (matches_pattern(file, frame.file) || matches_pattern("*/" + file, frame.file));
  };
  if ((!kind.empty() && kind != get_enum_name(finding.kind)) ||
      (!fingerprint.empty() && fingerprint != finding.fingerprint))
    return false;
  return (function + module + file).empty() || std::ranges::any_of(finding.events, [&](const Event& event) {
           return std::ranges::any_of(event.frames, matches_frame);
         });
}

void apply_suppressions(std::span<const Suppression> suppressions, Finding& finding) {
  const auto found = std::ranges::find_if(
      suppressions, [&](const Suppression& suppression) { return suppression.matches(finding); });
  if (found != suppressions.end()) finding.suppressed_by = found->source_location;
}

void partition_suppressed_findings(std::span<const Suppression> suppressions, Report& report) {
  const auto suppressed_findings =
      std::ranges::stable_partition(report.findings, &std::string::empty, &Finding::suppressed_by);
  std::ranges::move(suppressed_findings, std::back_inserter(report.suppressed));
  report.findings.erase(suppressed_findings.begin(), suppressed_findings.end());
  for (const Suppression& suppression : suppressions) {
    std::erase(report.unused_suppressions, suppression.source_location);
    if (std::ranges::none_of(report.suppressed,
                             [&](const Finding& finding) { return suppression.matches(finding); }))
      report.unused_suppressions.push_back(suppression.source_location);
  }
}

// A JSON string of printable ASCII characters is also a valid TOML string.
std::string format_suppression(const Finding& finding) {
  const auto quote_string = [](std::string text) {
    std::ranges::replace_if(text, [](unsigned char c) { return std::isprint(c) == 0; }, '?');
    return nlohmann::json(text).dump();
  };
  return std::format("[[suppress]]\nfingerprint = {}\nreason = {}\n", quote_string(finding.fingerprint),
                     quote_string(finding.summary));
}

}  // namespace whofreed
