#include "supervise/report_publisher.h"

#include <chrono>

namespace whofreed::supervise {

bool ReportPublisher::add_finding(Finding finding) {
  // The deadlock monitor and the timeout can both detect the same deadlock, with different stacks.
  if (finding.get_symptom() == Kind::kDeadlock && state_.registry.is_deadlocked(finding.process))
    return false;
  const std::optional<size_t> finding_index = state_.registry.add_finding(std::move(finding));
  if (!finding_index || !state_.registry.get_findings()[*finding_index].suppressed_by.empty()) return false;
  emit_finding(*finding_index);
  publish_partial_report();
  return true;
}

void ReportPublisher::emit_finding(size_t finding_index) {
  const Finding& finding = state_.registry.get_findings()[finding_index];
  if (finding.suppressed_by.empty() && emitted_finding_indices_.insert(finding_index).second)
    observer_.on_finding(finding, finding.process != state_.command_pid);
}

void ReportPublisher::emit_deferred_findings() {
  for (size_t i = 0; i < state_.registry.get_findings().size(); ++i) emit_finding(i);
}

void ReportPublisher::publish_partial_report() {
  // Faster writes are not charged, so that a small report is current whenever a thread resumes.
  constexpr std::chrono::milliseconds kMaxUnchargedDuration(250);
  if (!observer_.on_change) return;
  has_skipped_report_ = !publish_budget_.is_available();
  if (has_skipped_report_) return;
  const auto start_time = std::chrono::steady_clock::now();
  Report report = state_.make_report();
  report.outcome.running = true;
  report.unused_suppressions.clear();
  observer_.on_change(report);
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start_time;
  if (duration > kMaxUnchargedDuration) publish_budget_.consume_time(duration.count());
}

}  // namespace whofreed::supervise
