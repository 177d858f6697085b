#include "cli/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <format>
#include <system_error>

#include "cli/path_pattern.h"
#include "finding/json.h"
#include "report/control_characters.h"
#include "report/recognition.h"
#include "supervise/launch_error.h"

namespace whofreed::cli {
namespace {

namespace fs = std::filesystem;

// Expands `pattern`. Throws if the result, with symbolic links resolved, is outside `root_directory`.
fs::path resolve_output_path(const std::string& pattern, const std::optional<std::string>& root_directory) {
  fs::path path = expand_path_pattern(pattern);
  if (!root_directory || path == "/dev/null" || path == "/dev/stdout" || path == "/dev/stderr") return path;
  const fs::path resolved_path = fs::weakly_canonical(fs::absolute(path));
  const fs::path resolved_root = fs::canonical(*root_directory);
  // weakly_canonical does not resolve a dangling symbolic link, but open() would create its target.
  if (fs::is_symlink(resolved_path) ||
      std::ranges::mismatch(resolved_root, resolved_path).in1 != resolved_root.end())
    throw std::runtime_error(
        std::format("cannot write to {}: the configuration file in {} was discovered, so it cannot write "
                    "outside that directory; pass the file to --config to allow that",
                    path.string(), resolved_root.string()));
  return path;
}

Descriptor open_log_file(const fs::path& path) {
  // Other programs may append to the same log.
  if (path.extension() != ".log" && !report::is_device_path(path) && report::contains_foreign_data(path))
    throw std::runtime_error(
        std::format("cannot write the log to {}: the file exists and is not a whofreed report; choose "
                    "another path, or one that ends in .log",
                    path.string()));
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, report::kDefaultFileMode));
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot write the log to " + path.string());
  return file;
}

}  // namespace

ReportWriter::ReportWriter(const config::Settings& settings) : settings_(settings) {
  if (settings.json_path)
    json_file_.emplace(resolve_output_path(*settings.json_path, settings.json_root_directory));
  // If this process is killed or fails, an earlier report must not be taken for its result.
  if (json_file_ && json_file_->has_previous_report())
    json_file_->write_contents(
        to_json({.outcome = {.running = true},
                 .coverage = {.unwatched = {"whofreed has started, but has saved no result."}}}));
  if (settings.log_path)
    log_file_ = open_log_file(resolve_output_path(*settings.log_path, settings.log_root_directory));
  if (settings.is_debuginfod_ignored)
    print_message("a discovered configuration file cannot enable debuginfod; pass --debuginfod or --config");
}

report::TextStyle ReportWriter::get_text_style() const {
  report::TextStyle style = report::TextStyle::from_descriptor(log_file_ ? log_file_.get() : STDERR_FILENO);
  style.show_suppressions = settings_.print_suppressions;
  return style;
}

void ReportWriter::print_text(const std::string& text) const {
  if (!log_file_ || !report::write_all(log_file_, text)) print_to_stderr(text);
}

// A write error such as a temporarily full disk must not abort the run. The final write reports it.
void ReportWriter::save_partial_report(const Report& report) const {
  if (json_file_) json_file_->try_replace_atomically(to_json(report));
}

int ReportWriter::write_final_report(Mode mode, const std::function<Report()>& produce_report) const {
  Report report;
  try {
    report = produce_report();
  } catch (const supervise::LaunchError& error) {
    print_message(error.what());
    report = {
        .mode = mode, .outcome = {.exit_code = error.exit_status}, .coverage = {.unwatched = {error.what()}}};
  }
  if (json_file_) json_file_->write_contents(to_json(report));
  if (report.count_findings(Severity::kError) != 0 && settings_.error_exit_status != 0)
    return settings_.error_exit_status;
  return report.outcome.signal ? kSignalExitStatusBase + *report.outcome.signal
                               : report.outcome.exit_code.value_or(0);
}

// Ignores write errors, so that a closed or full stderr does not lose the JSON report or the exit status.
void print_to_stderr(const std::string& text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

void print_message(const std::string& message) {
  print_to_stderr("whofreed: " + report::escape_control_characters(message) + "\n");
}

}  // namespace whofreed::cli
