#include "config/settings_loader.h"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "config/settings_file.h"

namespace whofreed::config {
namespace {

void assign_values(const OptionValues& option_values, Settings& settings) {
  for (const auto& [option, values] : option_values) {
    if (!option->applies_to(settings.subcommand)) continue;
    for (const std::string& text : values) option->binding.assign_value(settings, text).value();
  }
}

void require_debuginfod() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread exists yet
  const char* server_urls = std::getenv("DEBUGINFOD_URLS");
  if (server_urls == nullptr || *server_urls == '\0')
    throw std::runtime_error("--debuginfod requires DEBUGINFOD_URLS to name a server");
  if (dlopen("libdebuginfod.so.1", RTLD_LAZY) == nullptr)
    throw std::runtime_error(
        "--debuginfod requires libdebuginfod.so.1; install libdebuginfod1 or elfutils-debuginfod-client");
}

}  // namespace

Settings load_settings(const CommandLine& command_line) {
  Settings settings{.subcommand = command_line.subcommand, .operands = command_line.operands};
  assign_values(command_line.option_values, settings);
  SettingsFile file = load_settings_file(settings.config_path);
  // A repeatable option keeps the file's values, after those of the command line.
  for (const Option* option : std::views::keys(command_line.option_values)) {
    if (!option->binding.is_repeatable) file.option_values.erase(option);
  }
  const Settings command_line_settings = settings;
  assign_values(file.option_values, settings);
  // A discovered file may be untrusted, like one in a downloaded crash bundle.
  if (file.discovery_directory) {
    if (!command_line_settings.json_path) settings.json_root_directory = file.discovery_directory;
    if (!command_line_settings.log_path) settings.log_root_directory = file.discovery_directory;
    settings.is_debuginfod_ignored = settings.debuginfod && !command_line_settings.debuginfod;
    settings.debuginfod = command_line_settings.debuginfod;
  }
  settings.suppressions = std::move(file.suppressions);

  if (settings.debuginfod) require_debuginfod();
  if (settings.subcommand == Subcommand::kRun || settings.subcommand == Subcommand::kHunt)
    settings.contracts = contracts::load_contracts(settings.contract_paths);
  // --shield overrides `exact` in the configuration file.
  if (settings.shield) settings.exact = false;
  if (settings.exact && settings.guard_method == protocol::GuardMethod::kOff)
    throw std::runtime_error("--exact requires guard pages, so it cannot be combined with --guards off");
  return settings;
}

}  // namespace whofreed::config
