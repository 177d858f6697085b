#include "inspect/snapshot_report.h"

#include <format>

#include "diagnose/coverage_gap.h"

namespace whofreed::inspect {

Report make_snapshot_report(target::Process& process, diagnose::ProcessSnapshot& snapshot) {
  Report report{.mode = Mode::kInspect,
                .coverage = {.processes = 1},
                .state = snapshot.describe_interpreter_state(),
                .threads = snapshot.get_thread_events()};
  const size_t thread_count = report.threads.size();
  report.state.insert(report.state.begin(),
                      std::format("Process {} ({}) has {} thread{}.", process.get_id(), process.get_program(),
                                  thread_count, thread_count == 1 ? "" : "s"));
  // A deadlock's own finding states its cause.
  if (!snapshot.detect_deadlock(diagnose::DeadlockCheckMode::kAfterTimeout))
    report.state.append_range(diagnose::describe_cause(snapshot.find_hang_cause()));
  // For an interpreter that it does not support, the agent records the module but no version.
  if (const protocol::Interpreter& python = process.get_heap().get_header().python;
      (python.minor_version != 0 || python.module_range.size != 0) &&
      process.get_heap().get_python_layout() == nullptr)
    report.coverage.unwatched.push_back(diagnose::describe_coverage_gap(
        protocol::CoverageGap::kUnknownPython,
        python.minor_version != 0 ? std::format("3.{}", python.minor_version) : "in this process"));
  return report;
}

}  // namespace whofreed::inspect
