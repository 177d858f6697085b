// Runs a command repeatedly until an error occurs, then reruns it to complete the finding.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "finding/finding.h"

namespace whofreed::hunt {

struct HuntResult {
  Report report;
  std::vector<std::string> summary_lines;  // reproduction rates, or the strategies tried
  std::string replay_command;
  int interrupt_signal = 0;
};

// Calls `on_progress` with a status line at each change and about once a second. Throws
// supervise::LaunchError.
HuntResult run_hunt(const config::Settings& settings,
                    const std::function<void(const std::string&)>& on_progress);

}  // namespace whofreed::hunt
