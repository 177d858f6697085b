// Selects the stress options and the timeout of each run of a hunt.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hunt/run_config.h"

namespace whofreed::hunt {

// Runs the first strategy up to kInitialPriorityRuns times and every other strategy once, then divides the
// time among them in proportion to `weight`.
class StrategyScheduler {
 public:
  struct Strategy {
    StressOptions stress;
    double weight = 1;  // relative share of the total run time
    size_t started_run_count = 0;
    size_t completed_run_count = 0;
    size_t timed_out_run_count = 0;
    double total_seconds = 0;
  };

  // Set `prioritize_gc_stress` for a tracing collector, where the most likely bug is an early finalizer.
  StrategyScheduler(uint32_t first_seed, bool prioritize_gc_stress);

  // An exact run uses much of the machine's memory, so `allow_exact` must be false while one is in progress.
  RunConfig schedule_next_run(bool allow_exact);
  // `stress` must come from schedule_next_run().
  void record_result(StressOptions stress, double elapsed_seconds, bool timed_out);

  // Returns the timeout in seconds for `config`: a multiple of the first strategy's mean run time, and at
  // least kMinTimeoutSeconds. Returns nullopt until that strategy has completed a run.
  [[nodiscard]] std::optional<double> compute_timeout(const RunConfig& config) const;

  [[nodiscard]] const auto& get_strategies() const { return strategies_; }

 private:
  std::vector<Strategy> strategies_{
      {.stress = {.delays = true}, .weight = 5},
      {.stress = {}, .weight = 1},
      {.stress = {.exact = true}, .weight = 0.5},
      {.stress = {.collections = true, .delays = true}, .weight = 2},
      {.stress = {.exact = true, .collections = true, .delays = true}, .weight = 2},
      {.stress = {.exact = true, .guard_edge = protocol::GuardEdge::kStart}, .weight = 0.25}};
  uint32_t next_seed_;
};

}  // namespace whofreed::hunt
