#include "config/options.h"

#include <array>

#include "report/formats.h"
#include "text/join.h"

namespace whofreed::config {
namespace {

using enum Subcommand;
using enum SubcommandInfo::Operands;
using protocol::GuardEdge;
using protocol::GuardMethod;

constexpr std::array<SubcommandInfo, 4> kSubcommands{{
    {kRun, "run", "Run a command once, and explain any use of freed memory", kCommandAfterSeparator,
     "COMMAND", "The program and its arguments, after --"},
    {kHunt, "hunt", "Run a command repeatedly, with no input, to reproduce a rare bug",
     kCommandAfterSeparator, "COMMAND", "The program and its arguments, after --"},
    {kInspect, "inspect",
     "Show the threads of a running process or a core file, and explain a deadlock or crash", kOne,
     "PID|CORE", "A process id, or the path of a core file"},
    {kReport, "report", "Merge saved reports, and render them as text, HTML, SARIF or JUnit XML", kOneOrMore,
     "FILE", "Reports that --json saved"},
}};

Choices<std::optional<std::string>> list_format_choices() {
  Choices<std::optional<std::string>> choices;
  for (const report::Format& format : report::kFormats) choices.emplace_back(format.name, format.name);
  return choices;
}

// Keep rows with the same `subcommands` adjacent: each such group is a section of the docs. Two rows may
// share a name or a key if they share no subcommand.
std::vector<Option> make_options() {
  return {
      {.name = "--exact",
       .subcommands = {kRun},
       .key = "exact",
       .binding = bind_flag(&Settings::exact),
       .help = "Guard every block, to detect a use after free or an overflow at its instruction"},
      {.name = "--gpu",
       .subcommands = {kRun},
       .key = "gpu",
       .binding = bind_flag(&Settings::gpu),
       .help = "Check that memory outlives the CUDA and OpenCL work that is queued on it"},
      {.name = "--halt",
       .subcommands = {kRun},
       .key = "halt",
       .binding = bind_flag(&Settings::halt),
       .help = "Terminate the command at the first finding"},
      {.name = "--core",
       .subcommands = {kRun},
       .binding = bind_flag(&Settings::dump_core),
       .help = "Halt, and write a core dump"},
      {.name = "--gdb",
       .subcommands = {kRun},
       .binding = bind_flag(&Settings::attach_debugger),
       .help = "Halt, and attach gdb to the stopped process",
       .excludes = "--core"},
      {.name = "--timeout",
       .subcommands = {kRun},
       .key = "timeout",
       .binding = bind_duration(&Settings::timeout_seconds),
       .help = "Kill the command after SECONDS, and report a hang"},
      {.name = "--no-fill",
       .subcommands = {kRun},
       .key = "fill",
       .binding = bind_flag(&Settings::fill),
       .help = "Zero-initialize new blocks; uninitialized pointers are not detected"},
      {.name = "--guards",
       .subcommands = {kRun},
       .binding = bind_choice(
           &Settings::guard_method, "METHOD",
           {{"auto", GuardMethod::kAuto}, {"mprotect", GuardMethod::kMprotect}, {"off", GuardMethod::kOff}}),
       .help = "Guard page mechanism"},
      {.name = "--guard-edge",
       .subcommands = {kRun},
       .binding = bind_choice(
           &Settings::guard_edge, "EDGE",
           {{"aligned-end", GuardEdge::kAlignedEnd}, {"end", GuardEdge::kEnd}, {"start", GuardEdge::kStart}}),
       .help = "The edge of a guarded block at which an overflow or underflow faults"},
      {.name = "--guard-memory",
       .subcommands = {kRun},
       .binding = bind_integer(&Settings::guard_megabytes, "MB", 1, 1 << 20),
       .help = "Maximum memory per process that --exact uses for guard pages"},
      {.name = "--shield",
       .subcommands = {kRun},
       .binding = bind_flag(&Settings::shield),
       .help = "Keep freed memory intact and defer finalizers' releases, so that a buggy job can finish",
       .excludes = "--exact"},
      {.name = "--shield-memory",
       .subcommands = {kRun},
       .binding = bind_integer(&Settings::shield_megabytes, "MB", 64, UINT16_MAX),
       .help = "Maximum freed memory per process that --shield retains",
       .needs = "--shield"},
      {.name = "--collections",
       .subcommands = {kRun},
       .binding = bind_flag(&Settings::collections),
       .help = "Stress: run garbage collection far more often"},
      {.name = "--delays",
       .subcommands = {kRun},
       .binding = bind_flag(&Settings::delays),
       .help = "Stress: inject delays at locks, allocations and thread start"},
      {.name = "--seed",
       .subcommands = {kRun},
       .binding = bind_integer(&Settings::seed, "N", 0, UINT32_MAX),
       .help = "Random seed for the stress options"},
      {.name = "--watch",
       .subcommands = {kRun},
       .binding = bind_watched_site(&Settings::watched_site),
       .help = "Guard one allocation site, and log its objects' reference counts"},

      {.name = "--budget",
       .subcommands = {kHunt},
       .key = "hunt.budget",
       .binding = bind_duration(&Settings::budget_seconds),
       .help = "Stop after SECONDS, even during a run"},
      {.name = "--timeout",
       .subcommands = {kHunt},
       .key = "timeout",
       .binding = bind_duration(&Settings::timeout_seconds),
       .help = "Terminate any single run after SECONDS"},
      {.name = "--jobs",
       .subcommands = {kHunt},
       .key = "hunt.jobs",
       .binding = bind_integer(&Settings::job_count, "N", 1, 256),
       .help = "Number of runs to execute in parallel"},
      {.name = "--seed",
       .subcommands = {kHunt},
       .binding = bind_integer(&Settings::seed, "N", 0, UINT32_MAX),
       .help = "Seed of the first run; incremented for each run"},
      {.subcommands = {kHunt},
       .key = "fill",
       .binding = bind_flag(&Settings::fill),
       .help = "If false, every run uses --no-fill"},

      {.name = "--leaks",
       .subcommands = {kRun, kHunt},
       .key = "leaks",
       .binding = bind_flag(&Settings::leaks),
       .help = "Also report memory and Python references that are lost again and again"},
      {.name = "--contract",
       .subcommands = {kRun, kHunt},
       .key = "contracts",
       .binding = bind_list(&Settings::contract_paths, "FILE", OptionBinding::Type::kPath),
       .help = "Also use this handle contract"},

      {.name = "--json",
       .subcommands = {kRun, kHunt, kInspect},
       .key = "json",
       .binding = bind_path(&Settings::json_path),
       .help = "Also save the report as JSON; %p, %r and %h give the process id, rank and host"},
      {.name = "--log",
       .subcommands = {kRun, kHunt, kInspect},
       .key = "log",
       .binding = bind_path(&Settings::log_path),
       .help = "Append the text report to this file, not to standard error"},
      {.name = "--error-exitcode",
       .subcommands = {kRun, kHunt, kInspect},
       .key = "error-exitcode",
       .binding = bind_integer(&Settings::error_exit_status, "N", 0, 255),
       .help = "Exit with N if a finding is an error; 0 keeps the command's status"},
      {.name = "--debuginfod",
       .subcommands = {kRun, kHunt, kInspect},
       .key = "debuginfod",
       .binding = bind_flag(&Settings::debuginfod),
       .help = "Fetch missing symbols from the servers in DEBUGINFOD_URLS"},

      {.name = "--format",
       .subcommands = {kReport},
       .binding = bind_choice(&Settings::format_name, "FORMAT", list_format_choices()),
       .help = "Output format, instead of the one that the extension of -o implies"},
      {.name = "--output",
       .short_name = "-o",
       .subcommands = {kReport},
       .binding = bind_path(&Settings::output_path),
       .help = "Write to this file, not to standard output"},
      {.name = "--error-exitcode",
       .subcommands = {kReport},
       .binding = bind_integer(&Settings::report_error_exit_status, "N", 0, 255),
       .help = "Exit with N if a finding is an error"},

      {.name = "--config",
       .subcommands = {kRun, kHunt, kInspect, kReport},
       .binding = bind_path(&Settings::config_path),
       .help = "Read settings from this file, not the nearest whofreed.toml"},
      {.name = "--print-suppressions",
       .subcommands = {kRun, kHunt, kInspect, kReport},
       .binding = bind_flag(&Settings::print_suppressions),
       .help = "Print a matching suppression after each finding"},
  };
}

}  // namespace

std::string Option::format_help() const {
  std::string text(help);
  if (!binding.choices.empty()) text += ": " + join_strings(binding.choices, ", ");
  if (binding.is_repeatable) text += "; may be repeated";
  if (!binding.default_text.empty()) text += std::format(" (default {})", binding.default_text);
  return text;
}

std::span<const SubcommandInfo> get_subcommands() { return kSubcommands; }

std::span<const Option> get_options() {
  static const std::vector<Option> options = make_options();
  return options;
}

}  // namespace whofreed::config
