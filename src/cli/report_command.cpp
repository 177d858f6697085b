#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <format>
#include <new>

#include "cli/commands.h"
#include "finding/merge.h"
#include "os/file_reader.h"
#include "report/formats.h"
#include "report/output_file.h"

namespace whofreed::cli {
namespace {

Report read_report(const std::string& input_path) {
  const std::string text = read_file(input_path, kMaxReportMegabytes);
  try {
    return report_from_json(text);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::format("cannot read {}: {}", input_path, error.what()));
  }
}

// The destructor of a JSON value allocates, so std::bad_alloc cannot propagate out of the parser.
[[noreturn]] void exit_on_allocation_failure() {
  static_cast<void>(std::fputs("whofreed: the reports are too large for the available memory\n", stderr));
  _exit(kInternalErrorExitCode);
}

// An input may quote private source lines, so the output must not be more readable than any input.
mode_t compute_max_output_mode(const std::vector<std::string>& input_paths) {
  mode_t mode = report::kDefaultFileMode;
  for (const std::string& input_path : input_paths) {
    if (struct stat file_status{};
        stat(input_path.c_str(), &file_status) == 0 && S_ISREG(file_status.st_mode))
      mode &= file_status.st_mode | ~mode_t{S_IRGRP | S_IROTH};
  }
  return mode;
}

const report::Format& select_format(const config::Settings& settings) {
  const std::string extension = std::filesystem::path(settings.output_path.value_or("")).extension();
  const auto* found = std::ranges::find_if(report::kFormats, [&](const report::Format& format) {
    return settings.format_name ? format.name == *settings.format_name : format.extension == extension;
  });
  return found != report::kFormats.end() ? *found : report::kFormats.front();
}

}  // namespace

int execute_report_command(const config::Settings& settings) {
  std::set_new_handler(exit_on_allocation_failure);
  const report::Format& format = select_format(settings);
  for (const std::string& input_path : settings.operands) {
    if (std::error_code ignored_error;
        settings.output_path && format.name != "json" &&
        std::filesystem::equivalent(input_path, *settings.output_path, ignored_error))
      throw std::runtime_error(
          std::format("{} is an input and would be overwritten; pass a different path to -o", input_path));
  }
  const report::OutputFile output_file(settings.output_path.value_or("/dev/stdout"),
                                       compute_max_output_mode(settings.operands));
  std::vector<Report> reports;
  reports.reserve(settings.operands.size());
  for (const std::string& input_path : settings.operands) reports.push_back(read_report(input_path));
  Report merged_report = merge_reports(std::move(reports));
  for (Finding& finding : merged_report.findings) apply_suppressions(settings.suppressions, finding);
  partition_suppressed_findings(settings.suppressions, merged_report);
  report::TextStyle style =
      settings.output_path ? report::TextStyle{} : report::TextStyle::from_descriptor(STDOUT_FILENO);
  style.show_process = merged_report.coverage.processes > 1;
  style.show_suppressions = settings.print_suppressions;
  output_file.write_contents(format.render(merged_report, style));
  return merged_report.count_findings(Severity::kError) != 0 ? settings.report_error_exit_status : 0;
}

}  // namespace whofreed::cli
