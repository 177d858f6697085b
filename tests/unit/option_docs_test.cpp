// Checks the generated sections of the options reference, the manual page and the shell completions against
// the tables in config/options.cpp. Run with WHOFREED_UPDATE_DOCS=1 to rewrite them.
#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <fstream>
#include <ranges>

#include "config/options.h"
#include "os/file_reader.h"
#include "text/join.h"

namespace whofreed::config {
namespace {

auto group_options_by_subcommands() {
  return get_options() | std::views::chunk_by([](const Option& left, const Option& right) {
           return left.subcommands == right.subcommands;
         });
}

std::string format_group_heading(const Option& option) {
  std::vector<std::string_view> names;
  for (const SubcommandInfo& info : get_subcommands()) {
    if (option.applies_to(info.subcommand)) names.push_back(info.name);
  }
  return "Options of " + join_strings(names, ", ");
}

std::string format_option_usage(const Option& option) {
  std::string usage(option.name);
  if (!option.short_name.empty()) usage = std::format("{}, {}", option.short_name, usage);
  if (!option.binding.placeholder.empty()) usage += std::format(" {}", option.binding.placeholder);
  return usage;
}

std::string format_option_description(const Option& option) {
  std::string text = option.format_help() + ".";
  if (!option.binding.range.empty()) text += std::format(" Range: {}.", option.binding.range);
  if (!option.excludes.empty()) text += std::format(" Excludes {}.", option.excludes);
  if (!option.needs.empty()) text += std::format(" Requires {}.", option.needs);
  return text;
}

// For a flag, includes the value that is equivalent to the flag.
std::string format_key_usage(const Option& option) {
  if (option.key.empty() || option.name.empty() || !option.is_flag()) return std::string(option.key);
  return std::format("{} = {}", option.key, !option.is_negated());
}

std::string render_markdown_reference() {
  const auto format_code = [](const std::string& text) { return text.empty() ? "" : "`" + text + "`"; };
  std::string text;
  for (const auto& group : group_options_by_subcommands()) {
    text += std::format("\n## {}\n\n| Option | Key | Effect |\n| --- | --- | --- |\n",
                        format_group_heading(group.front()));
    for (const Option& option : group) {
      text += std::format("| {} | {} | {} |\n", format_code(format_option_usage(option)),
                          format_code(format_key_usage(option)), format_option_description(option));
    }
  }
  return text + "\n";
}

std::string render_manual_sections() {
  std::string text = ".SH SUBCOMMANDS\n";
  for (const SubcommandInfo& info : get_subcommands()) {
    using enum SubcommandInfo::Operands;
    text += std::format(".TP\n\\fBwhofreed {}\\fP [\\fIOPTIONS\\fP] {}\\fI{}\\fP{}\n{}.\n", info.name,
                        info.operands == kCommandAfterSeparator ? "-- " : "", info.operand_name,
                        info.operands == kOne ? "" : "...", info.help);
  }
  text += ".SH OPTIONS\n";
  for (const auto& group : group_options_by_subcommands()) {
    text += std::format(".SS {}\n", format_group_heading(group.front()));
    for (const Option& option : group) {
      const std::string key = format_key_usage(option);
      text += std::format(".TP\n\\fB{}\\fP\n{}\n", option.name.empty() ? key : format_option_usage(option),
                          format_option_description(option));
      if (!key.empty()) text += std::format("Configuration key: \\fB{}\\fP.\n", key);
    }
  }
  // In roff a plain hyphen may be typeset as a character that a shell does not accept.
  return join_strings(text | std::views::split('-'), "\\-");
}

// Returns the branches of a `case` statement that is valid in bash and zsh.
std::string render_completion_cases() {
  std::string text;
  const auto add_case = [&](const std::string& pattern, const auto& words) {
    text += std::format("    {}) candidates='{}' ;;\n", pattern, join_strings(words, " "));
  };
  add_case(":*:-*", std::array<std::string_view, 2>{"--help", "--version"});
  add_case(":*", get_subcommands() | std::views::transform(&SubcommandInfo::name));
  for (const SubcommandInfo& info : get_subcommands()) {
    std::vector<std::string_view> option_names{"--help"};
    for (const Option& option : get_options()) {
      if (option.name.empty() || !option.applies_to(info.subcommand)) continue;
      option_names.push_back(option.name);
      if (!option.binding.choices.empty())
        add_case(std::format("{}:{}:*", info.name, option.name), option.binding.choices);
    }
    add_case(std::format("{}:*:-*", info.name), option_names);
  }
  return text;
}

// Compares `expected_text` with the lines of `relative_path` between the two marker comments.
void expect_generated_section(const std::string& relative_path, const std::string& expected_text) {
  const std::string path = WHOFREED_SOURCE_DIRECTORY "/" + relative_path;
  std::string contents = read_file(path);
  const size_t begin_marker_offset = contents.find("BEGIN GENERATED");
  const size_t end_marker_offset = contents.find("END GENERATED", begin_marker_offset);
  ASSERT_NE(end_marker_offset, std::string::npos) << relative_path << " has no marker comments";
  const size_t offset = contents.find('\n', begin_marker_offset) + 1;
  const size_t length = contents.rfind('\n', end_marker_offset) + 1 - offset;
  if (std::getenv("WHOFREED_UPDATE_DOCS") != nullptr) {  // NOLINT(concurrency-mt-unsafe): one thread
    std::ofstream(path) << contents.replace(offset, length, expected_text);
  } else {
    EXPECT_EQ(contents.substr(offset, length), expected_text)
        << relative_path << " is outdated; run this test with WHOFREED_UPDATE_DOCS=1";
  }
}

TEST(OptionDocs, ReferenceMatchesTable) {
  expect_generated_section("docs/options.md", render_markdown_reference());
}

TEST(OptionDocs, ManualPageMatchesTable) {
  expect_generated_section("packaging/whofreed.1", render_manual_sections());
}

TEST(OptionDocs, CompletionsMatchTable) {
  expect_generated_section("packaging/whofreed.bash", render_completion_cases());
  expect_generated_section("packaging/_whofreed", render_completion_cases());
}

}  // namespace
}  // namespace whofreed::config
