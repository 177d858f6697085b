// The data that the parts of one session share, and from which its report is built.
#pragma once

#include <sys/types.h>

#include "config/settings.h"
#include "diagnose/finding_registry.h"
#include "supervise/coverage_tracker.h"
#include "supervise/listener.h"
#include "supervise/session.h"
#include "target/symbolizer.h"

namespace whofreed::supervise {

struct SessionState {
  explicit SessionState(const config::Settings& session_settings) : settings(session_settings) {}

  // Returns whether whofreed has killed the command, at a finding or at the timeout.
  [[nodiscard]] bool is_command_killed() const { return outcome.halted || outcome.timed_out; }

  Report make_report() {
    Report report{.mode = get_session_mode(settings),
                  .outcome = outcome,
                  .coverage = coverage.make_coverage(),
                  .findings = registry.get_findings()};
    partition_suppressed_findings(settings.suppressions, report);
    return report;
  }

  const config::Settings& settings;
  target::Symbolizer symbolizer{settings.debuginfod};
  diagnose::FindingRegistry registry{settings.suppressions};
  CoverageTracker coverage;
  Outcome outcome;
  pid_t command_pid = 0;
  // Received while an analyzer waited for other messages. The event loop dispatches them next.
  std::vector<AgentRequest> deferred_requests;
};

}  // namespace whofreed::supervise
