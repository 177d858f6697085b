// Runs the command once with the agent preloaded, and collects its findings.
#pragma once

#include <functional>
#include <string>

#include "config/settings.h"
#include "finding/finding.h"

namespace whofreed::supervise {

// Callbacks that are invoked while the command runs.
struct SessionObserver {
  // Called once per finding, when the finding is final.
  std::function<void(const Finding&, bool is_child_process)> on_finding;
  std::function<void(const std::string&)> on_notice;
  // Optional. Receives the partial report before the thread that changed it resumes.
  std::function<void(const Report&)> on_change;
  // Optional. Called once the command has started.
  std::function<void()> on_launch;
};

// Returns the `mode` of the report that run_session() produces with `settings`.
Mode get_session_mode(const config::Settings& settings);

// Throws LaunchError if the command cannot be started.
Report run_session(const config::Settings& settings, const SessionObserver& observer);

}  // namespace whofreed::supervise
