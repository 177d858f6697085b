// Intercepts system and popen. libc gives their shell `environ`, which cannot be replaced for one call while
// other threads run. So if it lacks the agent, the command is prefixed with the exports that restore it.
#include <cstdlib>
#include <cstring>

#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/hooks/exec_interceptors.h"
#include "agent/hooks/kernel_arguments.h"
#include "agent/thread/signal_mask.h"
#include "protocol/environment.h"
#include "protocol/settings.h"

namespace whofreed::agent::hooks {
namespace {

constexpr std::string_view kQuotedApostrophe = R"('\'')";

// Writes `export NAME='VALUE';` for the variable `name` of `environment`. Returns the end of the output.
char* append_export(char* output, StringArray environment, std::string_view name) {
  output = append_text(append_text(append_text(output, "export "), name), "='");
  for (const char& character : std::string_view(protocol::find_variable(environment, name)))
    output = append_text(output, character == '\'' ? kQuotedApostrophe : std::string_view(&character, 1));
  return append_text(output, "';");
}

size_t compute_max_export_bytes(StringArray environment, std::string_view name) {
  return sizeof "export ='';" + name.size() +
         (std::strlen(protocol::find_variable(environment, name)) * kQuotedApostrophe.size());
}

template <class Run>
auto run_shell_command(const char* command, const char* function_name, Run run) {
  using protocol::kPreloadVariable;
  using protocol::kSettingsVariable;
  command = check_pointer(command, function_name);
  const bool can_supervise = command != nullptr && can_supervise_new_program(command);
  const ScopedRealMask real_mask;
  if (!can_supervise) return run(command);
  return launch_with_environment(environ, true, [&](StringArray environment) {
    if (environment == environ) return run(command);
    auto* new_command = static_cast<char*>(alloca(compute_max_export_bytes(environment, kPreloadVariable) +
                                                  compute_max_export_bytes(environment, kSettingsVariable) +
                                                  std::strlen(command) + 1));
    *append_text(append_export(append_export(new_command, environment, kPreloadVariable), environment,
                               kSettingsVariable),
                 command) = '\0';
    return run(new_command);
  });
}

}  // namespace

WHOFREED_HOOK int system(const char* command) {
  static constinit NextFunction<decltype(::system)> next_system{"system"};
  return run_shell_command(command, __func__,
                           [](const char* new_command) { return next_system(new_command); });
}

WHOFREED_HOOK FILE* popen(const char* command, const char* mode) {
  static constinit NextFunction<decltype(::popen)> next_popen{"popen"};
  return run_shell_command(command, __func__,
                           [&](const char* new_command) { return next_popen(new_command, mode); });
}

}  // namespace whofreed::agent::hooks
