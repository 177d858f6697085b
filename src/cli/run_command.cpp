#include "cli/commands.h"
#include "cli/fatal_signal.h"
#include "cli/inherited_descriptors.h"
#include "cli/output.h"
#include "report/control_characters.h"
#include "report/text.h"
#include "supervise/session.h"

namespace whofreed::cli {

int execute_run_command(const config::Settings& settings) {
  const ReportWriter writer(settings);
  bool has_printed_notice = false;
  supervise::SessionObserver observer{
      .on_finding =
          [&](const Finding& finding, bool is_child_process) {
            report::TextStyle style = writer.get_text_style();
            style.show_process = is_child_process;
            writer.print_text(report::render_finding(finding, style));
          },
      .on_notice =
          [&](const std::string& message) {
            writer.print_text("whofreed: " + report::escape_control_characters(message) + "\n");
            has_printed_notice = true;
          },
      .on_launch = [descriptors =
                        list_releasable_descriptors(settings)] { release_descriptors(descriptors); }};
  if (settings.json_path)
    observer.on_change = [&](const Report& report) { writer.save_partial_report(report); };
  Outcome outcome;
  const int exit_status = writer.write_final_report(supervise::get_session_mode(settings), [&] {
    Report report = supervise::run_session(settings, observer);
    const bool is_summary_redundant =
        has_printed_notice && report.findings.empty() && report.coverage.processes == 0;
    if (!is_summary_redundant) writer.print_text(report::render_summary(report, writer.get_text_style()));
    outcome = report.outcome;
    return report;
  });
  return propagate_fatal_signal(exit_status, outcome);
}

}  // namespace whofreed::cli
