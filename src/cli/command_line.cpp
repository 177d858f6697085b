#include "cli/command_line.h"

// CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <format>

#include "cli/output.h"

namespace whofreed::cli {
namespace {

using config::Option;
using config::SubcommandInfo;
using Operands = SubcommandInfo::Operands;

auto list_options(config::Subcommand subcommand) {
  return config::get_options() | std::views::filter([subcommand](const Option& option) {
           return !option.name.empty() && option.applies_to(subcommand);
         });
}

void add_option(CLI::App& app, const Option& option) {
  const std::string names = option.short_name.empty() ? std::string(option.name)
                                                      : std::format("{},{}", option.short_name, option.name);
  const std::string help = option.format_help();
  CLI::Option& parser =
      option.is_flag() ? *app.add_flag(names, help) : *app.add_option(names, CLI::callback_t(), help);
  if (!option.is_flag()) {
    parser.option_text(std::string(option.binding.placeholder));
    parser.check([&option](const std::string& text) {
      const config::ParseResult<void> result = option.binding.validate_value(text);
      return result ? std::string() : std::format("must be {}, got '{}'", result.error(), text);
    });
  }
  if (option.binding.is_repeatable) parser.take_all();
  if (!option.excludes.empty()) parser.excludes(std::string(option.excludes));
  if (!option.needs.empty()) parser.needs(std::string(option.needs));
}

void add_subcommand(CLI::App& root_app, const SubcommandInfo& info, std::vector<std::string>& operands) {
  CLI::App& app = *root_app.add_subcommand(std::string(info.name), std::string(info.help));
  for (const Option& option : list_options(info.subcommand)) add_option(app, option);
  const std::string name(info.operand_name);
  const std::string help(info.operand_help);
  switch (info.operands) {
    case Operands::kOne:
      // `name` may have characters that CLI11 does not allow in the name of a positional.
      app.add_option("SUBJECT", operands, help)
          ->option_text(name)
          ->expected(1)
          ->allow_extra_args(false)
          ->required();
      break;
    case Operands::kOneOrMore:
      app.add_option(name, operands, help)->required();
      break;
    case Operands::kCommandAfterSeparator:
      app.add_option(name, operands, help);
      app.positionals_at_end();
      break;
  }
}

config::OptionValues collect_option_values(const CLI::App& app, config::Subcommand subcommand) {
  config::OptionValues values;
  for (const Option& option : list_options(subcommand)) {
    const CLI::Option& parser = *app.get_option(std::string(option.name));
    if (parser.count() == 0) continue;
    values[&option] = option.is_flag()
                          ? std::vector{std::format("{}", parser.as<bool>() != option.is_negated())}
                          : parser.results();
  }
  return values;
}

const SubcommandInfo* find_subcommand(std::string_view name) {
  const auto found = std::ranges::find(config::get_subcommands(), name, &SubcommandInfo::name);
  return found == config::get_subcommands().end() ? nullptr : &*found;
}

}  // namespace

std::expected<config::CommandLine, int> parse_command_line(std::span<char*> arguments) {
  // The arguments after "--" belong to the command. CLI11 would interpret brackets and commas in them.
  const SubcommandInfo* first_subcommand = arguments.size() > 1 ? find_subcommand(arguments[1]) : nullptr;
  const bool takes_command =
      first_subcommand != nullptr && first_subcommand->operands == Operands::kCommandAfterSeparator;
  const auto separator =
      takes_command ? std::ranges::find(arguments, std::string_view("--")) : arguments.end();

  CLI::App app("Explains lifetime crashes: who allocated the object, who freed it and who used it.",
               "whofreed");
  app.set_version_flag("--version", "whofreed " WHOFREED_VERSION);
  app.require_subcommand(1);
  config::CommandLine command_line;
  for (const SubcommandInfo& info : config::get_subcommands())
    add_subcommand(app, info, command_line.operands);
  try {
    app.parse(static_cast<int>(separator - arguments.begin()), arguments.data());
    const CLI::App& subcommand_app = *app.get_subcommands().front();
    command_line.subcommand = find_subcommand(subcommand_app.get_name())->subcommand;
    command_line.option_values = collect_option_values(subcommand_app, command_line.subcommand);
  } catch (const CLI::ParseError& error) {
    return std::unexpected(app.exit(error) == 0 ? 0 : kInternalErrorExitCode);
  }

  const bool has_command = command_line.operands.empty() && arguments.end() - separator > 1;
  if (has_command) command_line.operands.assign(separator + 1, arguments.end());
  if (command_line.operands.empty() || (takes_command && !has_command)) {
    print_message("put the command after --, as in: whofreed run -- python job.py");
    return std::unexpected(kInternalErrorExitCode);
  }
  return command_line;
}

}  // namespace whofreed::cli
