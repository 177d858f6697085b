#include "hunt/hunt.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <ranges>

#include "hunt/strategy_scheduler.h"
#include "hunt/workers.h"
#include "report/report_format.h"
#include "supervise/gc_stress_environment.h"

namespace whofreed::hunt {
namespace {

using namespace std::chrono_literals;

// A rare bug may not reproduce under guard pages. After this many runs, the first occurrence is reported.
constexpr size_t kMaxConfirmationRuns = 8;
constexpr size_t kMeasurementRunsPerConfig = 5;
// Measuring the reproduction rate takes as long as the preceding phases, clamped to this range.
constexpr Clock::duration kMinMeasurementDuration = 4s;
constexpr Clock::duration kMaxMeasurementDuration = 30s;
// The time after the budget in which an incomplete first run can deliver its threads' stacks.
constexpr Clock::duration kThreadDumpGracePeriod = 10s;

const Finding* find_first_error(const Report& report) {
  const auto found = std::ranges::find(report.findings, Severity::kError, &Finding::severity);
  return found == report.findings.end() ? nullptr : &*found;
}

// Returns a sentence with the location of each of the first threads of `hang`, preferring the user's code.
std::string describe_thread_locations(const Finding& hang) {
  constexpr size_t kMaxThreads = 8;
  std::string locations;
  for (const Event& event : hang.events | std::views::take(kMaxThreads)) {
    if (event.role != Role::kBlocked || event.frames.empty()) continue;
    const auto user_frame = std::ranges::find(event.frames, Origin::kUser, &Frame::origin);
    const Frame& frame = user_frame == event.frames.end() ? event.frames.front() : *user_frame;
    locations += std::format("{} {} ({})", locations.empty() ? " Its threads were in" : ",",
                             report::format_frame_label(frame), report::format_module_and_line(frame));
  }
  return locations.empty() ? "" : locations + ".";
}

class Hunt {
 public:
  Hunt(const config::Settings& settings, const std::function<void(const std::string&)>& on_progress)
      : settings_(settings),
        on_progress_(on_progress),
        scheduler_(settings.seed, supervise::has_tracing_collector(settings.operands.front())),
        deadline_(start_time_ + std::chrono::duration_cast<Clock::duration>(
                                    std::chrono::duration<double>(settings.budget_seconds))) {}

  HuntResult run() {
    search_for_error();
    HuntResult result;
    if (best_result_) {
      confirm_finding();
      result.summary_lines.push_back(measure_reproduction_rate());
      result.report = best_result_->report;
      result.replay_command = best_result_->config.format_replay_command(settings_);
    } else {
      result.summary_lines = summarize_strategies();
      result.report = baseline_report_;
      if (!has_completed_run_) {
        result.report.coverage.unwatched.push_back(std::format(
            "No run completed, so the rest of the command was not checked.{} Raise --budget, or use "
            "`whofreed run --timeout` for the full stacks.",
            thread_locations_));
      }
    }
    result.report.mode = Mode::kHunt;
    result.interrupt_signal = workers_.get_interrupt_signal();
    return result;
  }

 private:
  // Starts runs from `get_next_config` until `handle_result` returns true, no runs remain or `phase_deadline`
  // passes.
  template <class NextConfig, class ResultHandler>
  void run_phase(std::string_view phase_name, Clock::time_point phase_deadline, NextConfig get_next_config,
                 ResultHandler handle_result) {
    phase_deadline = std::min(phase_deadline, deadline_);
    while (Clock::now() < phase_deadline && workers_.get_interrupt_signal() == 0) {
      for (std::optional<RunConfig> config;
           workers_.get_running_count() < settings_.job_count && (config = get_next_config());)
        start_run(*config);
      if (workers_.get_running_count() == 0) break;
      on_progress_(std::format("{}: run {}, {:.0f} of {:g} s, with {}", phase_name, run_count_,
                               get_elapsed_seconds(), settings_.budget_seconds, latest_run_description_));
      std::optional<RunResult> run_result =
          workers_.wait_for_result(std::min(phase_deadline, Clock::now() + 1s));
      if (run_result && handle_result(filter_hangs(*run_result))) break;
    }
    // Until a run has completed, each times out with the budget, and its report shows where it was stuck.
    if (!has_completed_run_ && !best_result_ && workers_.get_running_count() != 0) {
      if (std::optional<RunResult> run_result =
              workers_.wait_for_result(Clock::now() + kThreadDumpGracePeriod))
        handle_result(filter_hangs(*run_result));
    }
    workers_.stop_all();
  }

  // A hang is a finding only if the run exceeded the user's --timeout with no stress options enabled. Removes
  // any other from `run_result`, and keeps its locations in `thread_locations_`.
  const RunResult& filter_hangs(RunResult& run_result) {
    const bool exceeded_user_timeout = settings_.timeout_seconds &&
                                       run_result.elapsed_seconds >= *settings_.timeout_seconds &&
                                       !run_result.config.has_stress_options();
    std::vector<Finding>& findings = run_result.report.findings;
    const auto hang = std::ranges::find(findings, Kind::kHang, &Finding::kind);
    if (hang != findings.end() && !exceeded_user_timeout) {
      thread_locations_ = describe_thread_locations(*hang);
      findings.erase(hang);
    }
    return run_result;
  }

  void start_run(const RunConfig& config) {
    constexpr double kMinRemainingSeconds = 0.01;
    const double remaining_seconds =
        std::max(settings_.budget_seconds - get_elapsed_seconds(), kMinRemainingSeconds);
    const bool needs_thread_dump = !has_completed_run_ && !best_result_;
    config::Settings run_settings = config.make_run_settings(settings_);
    run_settings.timeout_seconds = std::min(
        {settings_.timeout_seconds.value_or(HUGE_VAL), scheduler_.compute_timeout(config).value_or(HUGE_VAL),
         needs_thread_dump ? remaining_seconds : settings_.budget_seconds + 1});
    workers_.start_worker(config, run_settings);
    latest_run_description_ = config.format_description();
    ++run_count_;
  }

  void search_for_error() {
    const auto get_next_config = [&] {
      return std::optional(scheduler_.schedule_next_run(!workers_.has_exact_run()));
    };
    run_phase("hunting", deadline_, get_next_config, [&](const RunResult& run_result) {
      scheduler_.record_result(run_result.config.stress, run_result.elapsed_seconds,
                               run_result.report.outcome.timed_out);
      has_completed_run_ = has_completed_run_ || !run_result.report.outcome.timed_out;
      failed_run_count_ += run_result.report.outcome.exit_code.value_or(0) != 0 ? 1 : 0;
      if (!run_result.config.has_stress_options() || baseline_report_.coverage.processes == 0) {
        baseline_report_ = run_result.report;
        // The hunt's exit status does not depend on the command's.
        baseline_report_.outcome = {.exit_code = 0};
      }
      if (find_first_error(run_result.report) != nullptr) best_result_ = run_result;
      return best_result_.has_value();
    });
    if (best_result_)
      first_occurrence_description_ =
          std::format("run {}, after {:.2f} s, with {}", run_count_, get_elapsed_seconds(),
                      best_result_->config.format_description());
  }

  // Reruns the command to locate the faulting instruction of a partial finding, and to record the reference
  // count history of a deallocated object.
  void confirm_finding() {
    if (find_first_error(best_result_.value().report)->kind == Kind::kHeapOverflow) {
      locate_overflow();
      return;
    }
    const auto rerun_with_watched_site = [&] {
      const Finding& finding = *find_first_error(best_result_.value().report);
      RunConfig config = best_result_->config;
      if (finding.watch)
        config.watched_site = protocol::WatchedSite(std::stoull(*finding.watch, nullptr, 16));
      const bool should_watch_site =
          (finding.partial && !config.stress.exact) || config.watched_site.has_refcount();
      if (finding.watch && should_watch_site && !best_result_->config.has_watched_site())
        rerun_until_improved(config);
    };
    rerun_with_watched_site();
    if (RunConfig config = best_result_.value().config;
        find_first_error(best_result_->report)->partial && !config.stress.exact) {
      config.stress.exact = true;
      rerun_until_improved(config);
      rerun_with_watched_site();
    }
  }

  // A canary does not always show which block was overflowed, or in which direction. So the reruns guard each
  // edge of the reported site's blocks, and then of all blocks.
  void locate_overflow() {
    using enum protocol::GuardEdge;
    for (const auto& [guards_all, edge] :
         {std::pair(false, kEnd), {false, kStart}, {true, kEnd}, {true, kStart}}) {
      const Finding& finding = *find_first_error(best_result_.value().report);
      if (!finding.partial || !finding.watch) return;
      RunConfig config = best_result_->config;
      config.stress.exact = guards_all;
      config.stress.guard_edge = edge;
      config.watched_site = protocol::WatchedSite(std::stoull(*finding.watch, nullptr, 16));
      rerun_until_improved(config);
    }
  }

  void rerun_until_improved(RunConfig config) {
    size_t attempt_count = 0;
    size_t unimproved_run_count = 0;

    const auto get_next_config = [&]() -> std::optional<RunConfig> {
      if (attempt_count == kMaxConfirmationRuns || workers_.has_exact_run()) return std::nullopt;
      config.seed += attempt_count++ == 0 ? 0 : 1;
      return config;
    };
    run_phase("confirming", deadline_, get_next_config, [&](const RunResult& run_result) {
      const Finding* finding = find_first_error(run_result.report);
      // GuardEdge::kEnd misaligns blocks, which may cause other errors.
      if (finding == nullptr ||
          (config.stress.guard_edge == protocol::GuardEdge::kEnd && finding->kind != Kind::kHeapOverflow))
        return false;
      const bool is_improvement = !finding->partial && (!config.watched_site.has_refcount() ||
                                                        finding->find_event(Role::kRefcount) != nullptr);
      if (is_improvement) best_result_ = run_result;
      // Stop once the finding has reproduced twice without more detail.
      return is_improvement || ++unimproved_run_count == 2;
    });
  }

  // One bug can produce different findings, so any error counts as a reproduction.
  std::string measure_reproduction_rate() {
    const RunConfig faulting_config = best_result_.value().config;
    std::array<size_t, 2> run_counts{};
    std::array<size_t, 2> reproduction_counts{};
    size_t started_run_count = 0;
    const auto get_next_config = [&]() -> std::optional<RunConfig> {
      const bool uses_stress = faulting_config.has_stress_options() && started_run_count % 2 == 0;
      if (started_run_count == kMeasurementRunsPerConfig * (faulting_config.has_stress_options() ? 2 : 1) ||
          (uses_stress && faulting_config.stress.exact && workers_.has_exact_run()))
        return std::nullopt;
      ++started_run_count;
      return uses_stress ? faulting_config : RunConfig{};
    };
    run_phase("measuring",
              Clock::now() +
                  std::clamp(Clock::now() - start_time_, kMinMeasurementDuration, kMaxMeasurementDuration),
              get_next_config, [&](const RunResult& run_result) {
                const size_t config_index = run_result.config.has_stress_options() ? 1 : 0;
                ++run_counts.at(config_index);
                reproduction_counts.at(config_index) +=
                    find_first_error(run_result.report) != nullptr ? 1 : 0;
                return false;
              });
    std::string summary = std::format("Found in {}.", first_occurrence_description_);
    if (run_counts[1] != 0)
      summary += std::format(" The command below reproduced it in {} of {} runs.", reproduction_counts[1],
                             run_counts[1]);
    if (run_counts[0] != 0)
      summary += std::format(" With no stress options it reproduced in {} of {} runs.",
                             reproduction_counts[0], run_counts[0]);
    return summary;
  }

  [[nodiscard]] std::vector<std::string> summarize_strategies() const {
    std::vector<std::string> lines;
    for (const StrategyScheduler::Strategy& strategy : scheduler_.get_strategies()) {
      if (strategy.started_run_count == 0) continue;
      lines.push_back(std::format(
          "Runs with {}: {}{}{}.", RunConfig{strategy.stress}.format_description(),
          strategy.completed_run_count,
          strategy.timed_out_run_count == 0
              ? ""
              : std::format(", of which {} timed out", strategy.timed_out_run_count),
          strategy.started_run_count == strategy.completed_run_count ? "" : ", excluding incomplete runs"));
    }
    if (failed_run_count_ != 0)
      lines.push_back(
          std::format("The command failed in {} of them, which alone is not a finding.", failed_run_count_));
    lines.push_back(std::format("To resume this hunt, add --seed {}.", settings_.seed + run_count_));
    return lines;
  }

  [[nodiscard]] double get_elapsed_seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_time_).count();
  }

  const config::Settings& settings_;
  const std::function<void(const std::string&)>& on_progress_;
  StrategyScheduler scheduler_;
  WorkerPool workers_;
  Clock::time_point start_time_ = Clock::now();
  Clock::time_point deadline_;
  size_t run_count_ = 0;
  size_t failed_run_count_ = 0;
  bool has_completed_run_ = false;
  std::string thread_locations_;
  std::string latest_run_description_;
  std::string first_occurrence_description_;
  Report baseline_report_;
  std::optional<RunResult> best_result_;
};

}  // namespace

HuntResult run_hunt(const config::Settings& settings,
                    const std::function<void(const std::string&)>& on_progress) {
  return Hunt(settings, on_progress).run();
}

}  // namespace whofreed::hunt
