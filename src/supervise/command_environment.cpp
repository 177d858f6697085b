#include "supervise/command_environment.h"

#include <unistd.h>

#include <format>

namespace whofreed::supervise {

std::vector<std::string> copy_environment() {
  std::vector<std::string> environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

std::vector<std::string> make_command_environment(const std::string& agent_path,
                                                  const protocol::Settings& settings,
                                                  const std::string& encoded_contracts) {
  const std::string preload_prefix = std::format("{}=", protocol::kPreloadVariable);
  const std::string settings_prefix = std::format("{}=", protocol::kSettingsVariable);
  std::string preload_list = agent_path;
  std::vector<std::string> environment;
  for (const std::string& assignment : copy_environment()) {
    if (assignment.starts_with(preload_prefix)) {
      preload_list +=
          std::format("{}{}", preload_list.empty() ? "" : ":", assignment.substr(preload_prefix.size()));
    } else if (!assignment.starts_with(settings_prefix)) {
      environment.push_back(assignment);
    }
  }
  if (!preload_list.empty()) environment.push_back(preload_prefix + preload_list);
  const protocol::SettingsText encoded_settings = protocol::encode_settings(settings);
  environment.push_back(settings_prefix + std::string(encoded_settings.begin(), encoded_settings.end()) +
                        encoded_contracts);
  return environment;
}

}  // namespace whofreed::supervise
