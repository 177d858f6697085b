#include "agent/hooks/launch_environment.h"

#include <unistd.h>

#include <climits>

#include "agent/base/elf_image.h"
#include "agent/base/process.h"
#include "protocol/environment.h"

namespace whofreed::agent::hooks {
namespace {

using protocol::defines_variable;
using protocol::find_variable;
using protocol::kPreloadVariable;
using protocol::kSettingsVariable;

std::string_view get_agent_path() { return ElfImage::find_agent().get_path(); }

std::string_view get_preload_list(StringArray environment) {
  const char* value = find_variable(environment, kPreloadVariable);
  return value != nullptr ? value : "";
}

size_t count_variables(StringArray environment) {
  size_t variable_count = 0;
  while (environment != nullptr && environment[variable_count] != nullptr) ++variable_count;
  return variable_count;
}

// Writes the LD_PRELOAD entry: the agent first if `include_agent` is set, then the other `libraries`. Returns
// the end of the entry.
char* write_preload(char* output, std::string_view libraries, bool include_agent) {
  const std::string_view agent_path = get_agent_path();
  char* const list_start = append_text(append_text(output, kPreloadVariable), "=");
  output = include_agent ? append_text(list_start, agent_path) : list_start;
  while (!libraries.empty()) {
    const std::string_view library(libraries.data(),
                                   std::min(libraries.find_first_of(": "), libraries.size()));
    libraries.remove_prefix(std::min(library.size() + 1, libraries.size()));
    if (!library.empty() && library != agent_path)
      output = append_text(append_text(output, output == list_start ? "" : ":"), library);
  }
  *output = '\0';
  return output + 1;
}

}  // namespace

size_t compute_environment_bytes(StringArray environment, bool include_agent) {
  if (process.settings_text.empty() || (include_agent && !process.is_supervised)) return 0;
  const std::string_view preload_list = get_preload_list(environment);
  if (include_agent && find_variable(environment, kSettingsVariable) != nullptr &&
      preload_list.starts_with(get_agent_path()))
    return 0;
  return ((count_variables(environment) + 3) * sizeof(char*)) +
         (kPreloadVariable.size() + get_agent_path().size() + preload_list.size() + 3) +
         (kSettingsVariable.size() + process.settings_text.size() + 2);
}

StringArray build_environment(void* buffer, StringArray environment, bool include_agent) {
  const size_t variable_count = count_variables(environment);
  auto** new_environment = static_cast<char**>(buffer);
  char** next_entry =
      std::remove_copy_if(environment, environment + variable_count, new_environment,
                          [](const char* entry) { return defines_variable(entry, kPreloadVariable); });
  *next_entry = reinterpret_cast<char*>(new_environment + variable_count + 3);
  char* settings_entry = write_preload(*next_entry++, get_preload_list(environment), include_agent);
  if (find_variable(environment, kSettingsVariable) == nullptr) {
    *append_text(append_text(append_text(settings_entry, kSettingsVariable), "="), process.settings_text) =
        '\0';
    *next_entry++ = settings_entry;
  }
  *next_entry = nullptr;
  return new_environment;
}

void remove_agent_from_own_environment() {
  static constinit std::array<char, size_t{4} * PATH_MAX> preload_entry{};
  const std::string_view preload_list = get_preload_list(environ);
  if (!preload_list.contains(get_agent_path()) ||
      preload_list.size() + kPreloadVariable.size() + 2 > preload_entry.size())
    return;
  write_preload(preload_entry.data(), preload_list, false);
  std::replace_if(
      environ, environ + count_variables(environ),
      [](const char* entry) { return defines_variable(entry, kPreloadVariable); }, preload_entry.data());
}

}  // namespace whofreed::agent::hooks
