#include "hunt/strategy_scheduler.h"

#include <algorithm>
#include <cmath>

namespace whofreed::hunt {
namespace {

// Delay injection and GC stress slow a run by a small factor, and guard pages by up to a few dozen.
constexpr double kTimeoutFactor = 10;
constexpr double kExactTimeoutFactor = 100;
constexpr double kMinTimeoutSeconds = 5;
// Four seeds are needed to favor each ordering of a race, and may cost less than one run with guard pages.
constexpr size_t kInitialPriorityRuns = 4;
constexpr double kInitialPrioritySeconds = 8;

}  // namespace

StrategyScheduler::StrategyScheduler(uint32_t first_seed, bool prioritize_gc_stress)
    : next_seed_(first_seed) {
  if (prioritize_gc_stress)
    strategies_.insert(strategies_.begin(), {.stress = {.collections = true}, .weight = 10});
}

RunConfig StrategyScheduler::schedule_next_run(bool allow_exact) {
  const auto compute_weighted_time = [&](const Strategy& strategy) {
    if (strategy.stress.exact && !allow_exact) return HUGE_VAL;
    if (&strategy == &strategies_.front() && strategy.started_run_count < kInitialPriorityRuns &&
        strategy.total_seconds < kInitialPrioritySeconds) {
      return 0.0;
    }
    // Runs in progress are charged at `mean_seconds`.
    const double mean_seconds =
        strategy.completed_run_count == 0
            ? 1
            : strategy.total_seconds / static_cast<double>(strategy.completed_run_count);
    return mean_seconds * static_cast<double>(strategy.started_run_count) / strategy.weight;
  };
  Strategy& selected = *std::ranges::min_element(strategies_, {}, compute_weighted_time);
  ++selected.started_run_count;
  return {.stress = selected.stress, .seed = next_seed_++};
}

void StrategyScheduler::record_result(StressOptions stress, double elapsed_seconds, bool timed_out) {
  Strategy& strategy = *std::ranges::find(strategies_, stress, &Strategy::stress);
  ++strategy.completed_run_count;
  strategy.timed_out_run_count += timed_out ? 1 : 0;
  strategy.total_seconds += elapsed_seconds;
}

std::optional<double> StrategyScheduler::compute_timeout(const RunConfig& config) const {
  const Strategy& baseline = strategies_.front();
  if (baseline.completed_run_count == 0) return std::nullopt;
  const double mean_seconds = baseline.total_seconds / static_cast<double>(baseline.completed_run_count);
  return std::max(
      kMinTimeoutSeconds,
      mean_seconds *
          (config.stress.exact || config.watched_site.has_refcount() ? kExactTimeoutFactor : kTimeoutFactor));
}

}  // namespace whofreed::hunt
