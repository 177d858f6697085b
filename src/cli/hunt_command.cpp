#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>

#include "cli/commands.h"
#include "cli/fatal_signal.h"
#include "cli/output.h"
#include "hunt/hunt.h"
#include "report/control_characters.h"
#include "report/text.h"

namespace whofreed::cli {
namespace {

using namespace std::chrono_literals;

// Rewrites one status line on a terminal. Otherwise prints a new line at most every 10 seconds.
class ProgressPrinter {
 public:
  void update(const std::string& text) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_update_time_) return;
    next_update_time_ = now + (column_count_ != 0 ? 100ms : 10'000ms);
    const std::string line = "whofreed: " + text;
    print_to_stderr(column_count_ != 0 ? "\r" + line.substr(0, column_count_ - 1) + "\x1b[K" : line + "\n");
  }

  void clear_line() const {
    if (column_count_ != 0) print_to_stderr("\r\x1b[K");
  }

 private:
  static size_t get_terminal_column_count() {
    winsize window_size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window_size) == 0 ? window_size.ws_col : 0;
  }

  size_t column_count_ = get_terminal_column_count();
  std::chrono::steady_clock::time_point next_update_time_;
};

}  // namespace

int execute_hunt_command(const config::Settings& settings) {
  const ReportWriter writer(settings);
  Outcome outcome;
  const int exit_status = writer.write_final_report(Mode::kHunt, [&] {
    ProgressPrinter progress;
    hunt::HuntResult result =
        hunt::run_hunt(settings, [&](const std::string& text) { progress.update(text); });
    progress.clear_line();
    writer.print_text(report::render_report(result.report, writer.get_text_style()));
    for (const std::string& line : result.summary_lines) writer.print_text("  " + line + "\n");
    if (!result.replay_command.empty())
      writer.print_text("  Replay it with:\n    " + report::escape_control_characters(result.replay_command) +
                        "\n");
    if (result.interrupt_signal != 0 && result.report.findings.empty())
      result.report.outcome = {.signal = result.interrupt_signal};
    outcome = result.report.outcome;
    return result.report;
  });
  return propagate_fatal_signal(exit_status, outcome);
}

}  // namespace whofreed::cli
