// The tables of subcommands and options. They define the command line, the keys of the configuration file,
// docs/options.md, the manual page and the shell completions.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/option_binding.h"
#include "config/settings.h"

namespace whofreed::config {

struct SubcommandInfo {
  enum class Operands : uint8_t { kOne, kOneOrMore, kCommandAfterSeparator };

  Subcommand subcommand;
  std::string_view name;
  std::string_view help;
  Operands operands;
  std::string_view operand_name;
  std::string_view operand_help;
};

struct Option {
  std::string_view name;  // empty if only `key` sets it; a flag named --no-* stores false
  std::string_view short_name;
  std::vector<Subcommand> subcommands;  // other subcommands reject `name`, and validate but ignore `key`
  std::string_view key;                 // in the configuration file: `key`, `table.key`, or empty for none
  OptionBinding binding;
  std::string_view help;
  // Names of earlier options. These constraints apply only to the command line.
  std::string_view excludes;
  std::string_view needs;

  [[nodiscard]] bool applies_to(Subcommand subcommand) const {
    return std::ranges::contains(subcommands, subcommand);
  }
  [[nodiscard]] bool is_flag() const { return binding.type == OptionBinding::Type::kBoolean; }
  [[nodiscard]] bool is_negated() const { return name.starts_with("--no-"); }
  // Returns `help`, followed by the choices and the default value.
  [[nodiscard]] std::string format_help() const;
};

std::span<const SubcommandInfo> get_subcommands();
std::span<const Option> get_options();

// The validated text of each option that one source sets. Only a repeatable option has several values.
using OptionValues = std::map<const Option*, std::vector<std::string>>;

}  // namespace whofreed::config
