// The options that vary between the runs of a hunt.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/settings.h"

namespace whofreed::hunt {

// Identifies a strategy.
struct StressOptions {
  bool exact = false;
  bool collections = false;
  bool delays = false;
  protocol::GuardEdge guard_edge = protocol::GuardEdge::kAlignedEnd;

  bool operator==(const StressOptions&) const = default;
};

struct RunConfig {
  StressOptions stress;
  uint32_t seed = 0;
  protocol::WatchedSite watched_site;

  [[nodiscard]] bool has_watched_site() const { return watched_site.get_bits() != 0; }
  [[nodiscard]] bool has_stress_options() const { return stress != StressOptions{} || has_watched_site(); }

  // Returns `hunt_settings` with this configuration applied, for a run that halts at its first finding.
  [[nodiscard]] config::Settings make_run_settings(config::Settings hunt_settings) const;
  [[nodiscard]] std::string format_description() const;
  // Returns a shell command line that runs the command of `hunt_settings` with this configuration.
  [[nodiscard]] std::string format_replay_command(const config::Settings& hunt_settings) const;
};

}  // namespace whofreed::hunt
