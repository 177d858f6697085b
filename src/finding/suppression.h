// Matches findings against the user's suppression rules.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "finding/finding.h"

namespace whofreed {

// Every non-empty field except `source_location` must match. `function`, `module` and `file` are fnmatch
// patterns that must all match the same frame.
struct Suppression {
  std::string source_location;  // `file:line` of the rule
  std::string kind;
  std::string fingerprint;
  std::string function;
  std::string module;
  std::string file;

  [[nodiscard]] bool matches(const Finding& finding) const;
};

// Sets `finding.suppressed_by` to the source location of the first matching suppression, if any.
void apply_suppressions(std::span<const Suppression> suppressions, Finding& finding);
// Moves suppressed findings to `report.suppressed`, and lists the suppressions that match none of them in
// `report.unused_suppressions`.
void partition_suppressed_findings(std::span<const Suppression> suppressions, Report& report);
// Returns a `[[suppress]]` TOML table that matches `finding`.
std::string format_suppression(const Finding& finding);

}  // namespace whofreed
