// The settings that all subcommands share. Each option in options.cpp is bound to one field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contracts/contracts.h"
#include "finding/suppression.h"
#include "protocol/settings.h"

namespace whofreed::config {

enum class Subcommand : uint8_t { kRun, kHunt, kInspect, kReport };

// The initializers are the defaults. A field keeps its default unless its option applies to `subcommand`.
struct Settings {
  Subcommand subcommand = Subcommand::kRun;
  // The command and its arguments for `run` and `hunt`, a pid or core path for `inspect`, and the input paths
  // for `report`. Never empty.
  std::vector<std::string> operands;

  // Detection
  bool exact = false;
  bool gpu = false;
  bool leaks = false;
  bool fill = true;
  protocol::GuardMethod guard_method = protocol::GuardMethod::kAuto;
  protocol::GuardEdge guard_edge = protocol::GuardEdge::kAlignedEnd;
  std::optional<uint64_t> guard_megabytes;
  bool shield = false;
  uint16_t shield_megabytes = 256;
  std::vector<std::string> contract_paths;
  std::vector<contracts::HandleContract> contracts;  // from `contract_paths`, then the built-in ones
  bool debuginfod = false;

  // Termination
  bool halt = false;
  bool dump_core = false;
  bool attach_debugger = false;
  std::optional<double> timeout_seconds;

  // Stress testing
  bool collections = false;
  bool delays = false;
  uint32_t seed = 1;
  protocol::WatchedSite watched_site;
  double budget_seconds = 120;
  size_t job_count = 1;

  // Output
  std::optional<std::string> json_path;
  std::optional<std::string> log_path;
  std::optional<std::string> output_path;
  std::optional<std::string> format_name;
  int error_exit_status = 66;
  int report_error_exit_status = 0;
  bool print_suppressions = false;

  // The configuration file
  std::optional<std::string> config_path;
  // The directory of the discovered configuration file, if `json_path` or `log_path` came from it. The path
  // must resolve inside it.
  std::optional<std::string> json_root_directory;
  std::optional<std::string> log_root_directory;
  bool is_debuginfod_ignored = false;  // only a discovered configuration file enabled it
  std::vector<Suppression> suppressions;
};

}  // namespace whofreed::config
