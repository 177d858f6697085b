// Passes findings, notices and partial reports to the SessionObserver while the command runs.
#pragma once

#include <set>
#include <string>

#include "protocol/time_budget.h"
#include "supervise/session.h"
#include "supervise/session_state.h"

namespace whofreed::supervise {

class ReportPublisher {
 public:
  ReportPublisher(SessionState& state, const SessionObserver& observer)
      : state_(state), observer_(observer) {}

  // Registers `finding`. If it is new and not suppressed, publishes it and returns true.
  bool add_finding(Finding finding);

  // Emits the registry's finding at `finding_index`, unless it is suppressed or has been emitted.
  void emit_finding(size_t finding_index);
  void emit_deferred_findings();
  void emit_notice(const std::string& message) const { observer_.on_notice(message); }

  // Rate-limited, because a report with hundreds of findings is slow to write.
  void publish_partial_report();
  void retry_skipped_report() {
    if (has_skipped_report_) publish_partial_report();
  }

 private:
  SessionState& state_;
  const SessionObserver& observer_;
  std::set<size_t> emitted_finding_indices_;
  protocol::TimeBudget publish_budget_{{.divisor = 10}};
  bool has_skipped_report_ = false;
};

}  // namespace whofreed::supervise
