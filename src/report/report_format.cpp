#include "report/report_format.h"

#include <format>
#include <set>

#include "finding/site_format.h"
#include "report/folding.h"
#include "text/join.h"

namespace whofreed::report {
namespace {

std::string format_quantity(uint64_t count, std::string_view singular, std::string_view plural) {
  return std::format("{} {}", count, count == 1 ? singular : plural);
}

// Considers only the frames that the text report displays.
std::set<std::string> find_unsymbolized_modules(const Report& report) {
  constexpr size_t kMaxModules = 5;
  std::set<std::string> modules;
  const auto collect_modules = [&](const std::vector<StackRow>& rows) {
    for (const StackRow& row : rows) {
      if (row.frame != nullptr && row.frame->function.empty() && !row.frame->module.empty() &&
          modules.size() < kMaxModules)
        modules.insert(row.frame->module);
    }
  };
  for (const Finding& finding : report.findings) {
    for (const Event& event : finding.events) collect_modules(make_folded_rows(event));
  }
  for (const Event& thread : report.threads) collect_modules(make_folded_rows(thread));
  return modules;
}

std::string format_guard_coverage(const Report& report) {
  const Coverage& coverage = report.coverage;
  std::string text = std::format("{} of {} had guard pages.", coverage.guarded_allocations,
                                 format_quantity(coverage.allocations, "block", "blocks"));
  if (coverage.guarded_allocations >= coverage.allocations) return text;
  return text + std::format(" In the others, a read after the free or past the end can go unnoticed{}.",
                            report.mode == Mode::kRun ? "; --exact guards every block" : "");
}

}  // namespace

std::string format_event_heading(Kind kind, const Event& event) {
  if (event.role == Role::kBlocked) return event.thread.label;
  if (kind == Kind::kOutOfMemory && event.role != Role::kAllocated) return "in " + event.thread.label;
  if (event.role == Role::kCulprit) return "at fault";
  // In these findings, `detail` says what the event was.
  const bool concerns_no_block =
      kind == Kind::kCrash || kind == Kind::kMissingGil || kind == Kind::kDeadlock || kind == Kind::kHang ||
      (kind == Kind::kLibraryConflict && (event.role == Role::kUsed || !event.detail.empty()));
  if (concerns_no_block) return "in " + event.thread.label;
  return std::format("{} by {}{}", get_enum_name(event.role), event.thread.label,
                     event.stream.empty() ? "" : ", on " + event.stream);
}

std::string format_frame_label(const Frame& frame) {
  return frame.function.empty() && !frame.module.empty() ? "(no symbol)" : format_frame_name(frame);
}

std::string format_module_and_line(const Frame& frame) {
  if (frame.function.empty() && !frame.module.empty()) return format_frame_name(frame);
  std::string source_location = format_source_location(frame);
  if (frame.origin == Origin::kUser || frame.module.empty()) return source_location;
  return source_location.empty() ? frame.module : std::format("{}  {}", frame.module, source_location);
}

std::string format_occurrence_count(const Finding& finding) {
  if (finding.count == 1) return {};
  return std::format("seen {} times{}", finding.count,
                     finding.reports == 1 ? "" : std::format(" in {} reports", finding.reports));
}

std::string format_totals(const Report& report) {
  std::string totals = report.findings.empty()
                           ? "nothing found"
                           : format_quantity(report.count_findings(Severity::kError), "error", "errors");
  if (const size_t note_count = report.count_findings(Severity::kNote); note_count != 0)
    totals += " and " + format_quantity(note_count, "note", "notes");
  return std::format(
      "{} in {}{}", totals,
      report.mode == Mode::kInspect
          ? format_quantity(report.threads.size(), "thread", "threads")
          : format_quantity(report.coverage.processes, "instrumented process", "instrumented processes"),
      report.outcome.running ? " so far" : "");
}

std::vector<std::string> format_footnotes(const Report& report) {
  std::vector<std::string> footnotes = report.coverage.unwatched;
  if (report.coverage.allocations != 0 && report.count_findings(Severity::kError) == 0)
    footnotes.insert(footnotes.begin(), format_guard_coverage(report));
  if (!report.suppressed.empty())
    footnotes.push_back(format_quantity(report.suppressed.size(), "finding was", "findings were") +
                        " suppressed.");
  if (!report.unused_suppressions.empty())
    footnotes.push_back(
        std::format("Unused suppressions: {}.", join_strings(report.unused_suppressions, ", ")));
  if (const std::set<std::string> modules = find_unsymbolized_modules(report); !modules.empty()) {
    footnotes.push_back(
        std::format("Some frames in {} have no symbols. To get them, install the debug package, or set "
                    "DEBUGINFOD_URLS and run again with --debuginfod.",
                    join_strings(modules, ", ")));
  }
  return footnotes;
}

}  // namespace whofreed::report
