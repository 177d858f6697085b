#include <charconv>

#include "cli/commands.h"
#include "cli/output.h"
#include "inspect/inspect.h"
#include "report/text.h"

namespace whofreed::cli {

int execute_inspect_command(const config::Settings& settings) {
  const std::string& pid_or_core_path = settings.operands.front();
  pid_t pid = 0;
  const auto [end, error] =
      std::from_chars(pid_or_core_path.data(), pid_or_core_path.data() + pid_or_core_path.size(), pid);
  const bool is_pid =
      error == std::errc() && end == pid_or_core_path.data() + pid_or_core_path.size() && pid > 0;
  const ReportWriter writer(settings);
  return writer.write_final_report(Mode::kInspect, [&] {
    Report report =
        is_pid ? inspect::inspect_process(pid, settings) : inspect::inspect_core(pid_or_core_path, settings);
    writer.print_text(report::render_report(report, writer.get_text_style()));
    return report;
  });
}

}  // namespace whofreed::cli
