#include "finding/merge.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace whofreed {
namespace {

void append_unique(std::vector<std::string>& destination, const std::vector<std::string>& source) {
  for (const std::string& text : source) {
    if (!std::ranges::contains(destination, text)) destination.push_back(text);
  }
}

class FindingMerger {
 public:
  void add_findings(std::vector<Finding>& findings) {
    for (Finding& finding : findings) {
      const auto [entry, is_new] =
          index_by_fingerprint_.try_emplace(finding.fingerprint, merged_findings.size());
      is_new ? merged_findings.push_back(std::move(finding))
             : merge_duplicate(merged_findings[entry->second], finding);
    }
  }

  std::vector<Finding> merged_findings;

 private:
  static void merge_duplicate(Finding& existing, Finding& duplicate) {
    const auto get_completeness = [](const Finding& finding) {
      return std::tuple(finding.severity == Severity::kError, !finding.partial, finding.events.size());
    };
    if (get_completeness(duplicate) > get_completeness(existing)) std::swap(existing, duplicate);
    existing.count += duplicate.count;
    existing.reports += duplicate.reports;
    append_unique(existing.labels, duplicate.labels);
  }

  std::unordered_map<std::string, size_t> index_by_fingerprint_;
};

}  // namespace

Report merge_reports(std::vector<Report> reports) {
  if (reports.size() == 1) return std::move(reports.front());
  Report merged{.mode = Mode::kMerged, .outcome = {.exit_code = 0}};
  FindingMerger finding_merger;
  FindingMerger suppressed_merger;
  for (Report& report : reports) {
    // The merged outcome is that of the first unsuccessful run.
    if (merged.outcome.exit_code == 0) merged.outcome = report.outcome;
    merged.coverage.processes += report.coverage.processes;
    merged.coverage.allocations += report.coverage.allocations;
    merged.coverage.guarded_allocations += report.coverage.guarded_allocations;
    append_unique(merged.coverage.unwatched, report.coverage.unwatched);
    append_unique(merged.state, report.state);
    std::ranges::move(report.threads, std::back_inserter(merged.threads));
    finding_merger.add_findings(report.findings);
    suppressed_merger.add_findings(report.suppressed);
    if (&report == reports.data()) merged.unused_suppressions = report.unused_suppressions;
    std::erase_if(merged.unused_suppressions, [&](const std::string& location) {
      return !std::ranges::contains(report.unused_suppressions, location);
    });
  }
  merged.findings = std::move(finding_merger.merged_findings);
  merged.suppressed = std::move(suppressed_merger.merged_findings);
  return merged;
}

}  // namespace whofreed
