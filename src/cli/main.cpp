#include <utility>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace whofreed::cli {
namespace {

int execute_subcommand(const config::Settings& settings) {
  switch (settings.subcommand) {
    case config::Subcommand::kRun:
      return execute_run_command(settings);
    case config::Subcommand::kHunt:
      return execute_hunt_command(settings);
    case config::Subcommand::kInspect:
      return execute_inspect_command(settings);
    case config::Subcommand::kReport:
      return execute_report_command(settings);
  }
  std::unreachable();
}

}  // namespace
}  // namespace whofreed::cli

int main(int argc, char** argv) {
  using namespace whofreed;
  try {
    const auto command_line = cli::parse_command_line({argv, static_cast<size_t>(argc)});
    return command_line ? cli::execute_subcommand(config::load_settings(*command_line))
                        : command_line.error();
  } catch (const std::exception& error) {
    cli::print_message(error.what());
    return kInternalErrorExitCode;
  }
}
