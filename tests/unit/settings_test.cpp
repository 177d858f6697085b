// The precedence and the scope of options from the command line and the configuration file.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "config/settings_loader.h"

namespace whofreed::config {
namespace {

class SettingsLoader : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(directory_); }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  [[nodiscard]] std::string write_file(const std::string& name, const std::string& contents) const {
    std::ofstream(directory_ / name) << contents;
    return directory_ / name;
  }

  [[nodiscard]] Settings load_with_file(Subcommand subcommand, const std::string& file_contents,
                                        std::map<std::string_view, std::string> arguments = {}) const {
    arguments["--config"] = write_file("whofreed.toml", file_contents);
    CommandLine command_line{.subcommand = subcommand};
    for (const Option& option : get_options()) {
      if (option.applies_to(subcommand) && arguments.contains(option.name))
        command_line.option_values[&option] = {arguments[option.name]};
    }
    return load_settings(command_line);
  }

 private:
  std::filesystem::path directory_ =
      std::filesystem::temp_directory_path() / std::format("whofreed-settings-{}", getpid());
};

TEST_F(SettingsLoader, CommandLineOverridesOnlyItsOwnOptions) {
  const Settings settings =
      load_with_file(Subcommand::kHunt, "timeout = 5\nhunt.jobs = 3", {{"--timeout", "0.5"}});
  EXPECT_EQ(settings.timeout_seconds, 0.5);
  EXPECT_EQ(settings.job_count, 3);
  EXPECT_EQ(settings.budget_seconds, 120);
}

TEST_F(SettingsLoader, KeysApplyOnlyToTheirSubcommands) {
  const std::string contents = "exact = true\nhalt = true\nfill = false\nerror-exitcode = 9";
  const Settings hunt_settings = load_with_file(Subcommand::kHunt, contents);
  EXPECT_FALSE(hunt_settings.exact || hunt_settings.halt || hunt_settings.fill);
  EXPECT_EQ(hunt_settings.error_exit_status, 9);
  EXPECT_EQ(load_with_file(Subcommand::kReport, contents).report_error_exit_status, 0);
}

TEST_F(SettingsLoader, ShieldOverridesExactFromFile) {
  EXPECT_TRUE(load_with_file(Subcommand::kRun, "exact = true").exact);
  EXPECT_FALSE(load_with_file(Subcommand::kRun, "exact = true", {{"--shield", "true"}}).exact);
}

TEST_F(SettingsLoader, CommandLineContractsPrecedeThoseOfFile) {
  const std::string contract = "[[handle]]\ntype = 'Widget'\nrelease = 'widget_free'";
  const std::string first_path = write_file("first.toml", contract);
  const std::string second_path = write_file("second.toml", contract);
  EXPECT_THAT(load_with_file(Subcommand::kRun, "contracts = ['second.toml']", {{"--contract", first_path}})
                  .contract_paths,
              testing::ElementsAre(first_path, second_path));
}

TEST_F(SettingsLoader, AcceptsIntegerWrittenAsFloat) {
  EXPECT_EQ(load_with_file(Subcommand::kHunt, "hunt.jobs = 2.0").job_count, 2);
}

}  // namespace
}  // namespace whofreed::config
