// Prints and saves the report of `run`, `hunt` or `inspect`, and derives the exit status from it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/settings.h"
#include "finding/finding.h"
#include "os/descriptor.h"
#include "report/output_file.h"
#include "report/text.h"

namespace whofreed::cli {

inline constexpr int kSignalExitStatusBase = 128;

class ReportWriter {
 public:
  // Throws if an output file is not writable, so that the error is reported before the command starts.
  explicit ReportWriter(const config::Settings& settings);

  [[nodiscard]] report::TextStyle get_text_style() const;
  void print_text(const std::string& text) const;
  // Saves `report` only if the JSON file can be replaced later, so never to a pipe or a device.
  void save_partial_report(const Report& report) const;
  // Calls `produce_report`, saves the result and returns the exit status. If the command cannot be started,
  // saves a report of `mode` that gives the cause.
  int write_final_report(Mode mode, const std::function<Report()>& produce_report) const;

 private:
  const config::Settings& settings_;
  std::optional<report::OutputFile> json_file_;
  Descriptor log_file_;
};

void print_to_stderr(const std::string& text);
// Prints `message` to standard error as one line with the prefix "whofreed: ".
void print_message(const std::string& message);

}  // namespace whofreed::cli
