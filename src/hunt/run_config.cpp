#include "hunt/run_config.h"

#include <format>

#include "text/join.h"
#include "text/shell_quoting.h"

namespace whofreed::hunt {

config::Settings RunConfig::make_run_settings(config::Settings hunt_settings) const {
  hunt_settings.exact = stress.exact;
  hunt_settings.collections = stress.collections;
  hunt_settings.delays = stress.delays;
  hunt_settings.guard_edge = stress.guard_edge;
  hunt_settings.seed = seed;
  hunt_settings.watched_site = watched_site;
  hunt_settings.halt = true;
  return hunt_settings;
}

std::string RunConfig::format_description() const {
  std::vector<std::string_view> parts;
  if (stress.exact) parts.emplace_back("guard pages on all blocks");
  if (stress.guard_edge == protocol::GuardEdge::kStart) parts.emplace_back("underflow checks");
  if (has_watched_site()) parts.emplace_back("a watched allocation site");
  if (stress.collections) parts.emplace_back("frequent garbage collection");
  if (stress.delays) parts.emplace_back("delay injection");
  return parts.empty() ? "no stress options" : join_strings(parts, " + ");
}

std::string RunConfig::format_replay_command(const config::Settings& hunt_settings) const {
  std::string command_line = "whofreed run";
  if (hunt_settings.leaks) command_line += " --leaks";
  if (stress.exact) command_line += " --exact";
  if (has_watched_site()) command_line += std::format(" --watch {:x}", watched_site.get_bits());
  if (stress.guard_edge != protocol::GuardEdge::kAlignedEnd)
    command_line +=
        stress.guard_edge == protocol::GuardEdge::kStart ? " --guard-edge start" : " --guard-edge end";
  if (stress.collections) command_line += " --collections";
  if (stress.delays) command_line += " --delays";
  if (stress.collections || stress.delays) command_line += std::format(" --seed {}", seed);
  command_line += " --";
  for (const std::string& argument : hunt_settings.operands)
    command_line += " " + quote_shell_argument(argument);
  return command_line;
}

}  // namespace whofreed::hunt
