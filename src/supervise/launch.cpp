#include "supervise/launch.h"

#include "supervise/command_environment.h"
#include "supervise/gc_stress_environment.h"
#include "supervise/path_search.h"
#include "supervise/program_check.h"

namespace whofreed::supervise {

LaunchResult launch_command(const config::Settings& settings, const protocol::Settings& agent_settings,
                            const AgentLibrary& agent_library, const InheritedSignals& signals,
                            const std::function<void(const std::string&)>& print_notice) {
  const std::filesystem::path program = find_program(settings.operands.front());
  ProgramCheckResult check_result = check_program(program);
  const bool can_instrument_program = check_result.coverage_gap.empty();
  if (can_instrument_program) check_result = check_preloads();
  const bool is_instrumented = can_instrument_program && !check_result.skip_preload;
  // A run without findings prints one line, so other coverage gaps are left to the summary.
  if (!is_instrumented) print_notice(check_result.coverage_gap);
  std::vector<std::string> environment = make_command_environment(
      check_result.skip_preload ? "" : agent_library.get_preload_path(), agent_settings,
      contracts::encode_contracts(settings.contracts, settings.shield));
  if (settings.collections) set_gc_stress_environment(settings.seed, environment);
  return {.pid = spawn_process(program, settings.operands, environment, signals),
          .is_instrumented = is_instrumented,
          .coverage_gap = check_result.coverage_gap};
}

}  // namespace whofreed::supervise
