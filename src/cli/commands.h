// The subcommands. Each returns whofreed's exit status.
#pragma once

#include "config/settings.h"

namespace whofreed::cli {

// Supervises the command, and prints findings as they are detected.
int execute_run_command(const config::Settings& settings);
// Displays progress, then prints and saves the report.
int execute_hunt_command(const config::Settings& settings);
// Reads a process or a core file, and prints its threads and findings.
int execute_inspect_command(const config::Settings& settings);
// Merges saved reports and renders them in the requested format.
int execute_report_command(const config::Settings& settings);

}  // namespace whofreed::cli
