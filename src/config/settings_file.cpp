#include "config/settings_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>

#include "os/file_reader.h"
#include "text/toml_table.h"

namespace whofreed::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuppressionsKey = "suppress";

Suppression read_suppression(const TomlTable& entry) {
  entry.validate_keys({"fingerprint", "kind", "function", "module", "file", "reason"});
  const auto get_value = [&](std::string_view key) {
    return entry.get_string(key).value_or(StringValue{}).value;
  };
  Suppression suppression{entry.file_and_line,   get_value("kind"),   get_value("fingerprint"),
                          get_value("function"), get_value("module"), get_value("file")};
  if ((get_value("kind") + get_value("fingerprint") + get_value("function") + get_value("module") +
       get_value("file"))
          .empty())
    entry.throw_error(
        "this suppression would match everything; specify a fingerprint, kind, function, module or file");
  if (!suppression.kind.empty() && !parse_enum<Kind>(suppression.kind))
    entry.get_string("kind")->throw_error(std::format("'{}' is not a kind of finding", suppression.kind));
  return suppression;
}

struct KeyPath {
  std::string_view table_name;  // empty for a top-level key
  std::string_view name;
};

KeyPath split_key(std::string_view key) {
  const size_t dot_offset = key.find('.');
  if (dot_offset == std::string_view::npos) return {.name = key};
  return {key.substr(0, dot_offset), key.substr(dot_offset + 1)};
}

// An empty `table_name` selects the top level, whose keys include the names of the tables.
std::vector<std::string_view> list_valid_keys(std::string_view table_name) {
  std::vector<std::string_view> keys;
  for (const Option& option : get_options()) {
    const KeyPath path = split_key(option.key);
    const bool is_in_table = path.table_name == table_name;
    if (!is_in_table && !table_name.empty()) continue;
    const std::string_view key = is_in_table ? path.name : path.table_name;
    if (!key.empty() && !std::ranges::contains(keys, key)) keys.push_back(key);
  }
  if (table_name.empty()) keys.push_back(kSuppressionsKey);
  return keys;
}

// Checks the TOML type of `key`, and converts its values to the text that `binding` parses.
std::vector<StringValue> read_values(const TomlTable& table, std::string_view key,
                                     const OptionBinding& binding) {
  if (binding.is_repeatable) return table.get_string_list(key);
  if (binding.type == OptionBinding::Type::kBoolean) {
    if (const std::optional<bool> value = table.get_bool(key)) return {{table, std::format("{}", *value)}};
  } else if (binding.type == OptionBinding::Type::kNumber) {
    if (const std::optional<NumberValue> number = table.get_number(key))
      return {{*number, std::format("{}", number->value)}};
  } else if (const std::optional<StringValue> text = table.get_string(key)) {
    return {*text};
  }
  return {};
}

SettingsFile read_settings(const TomlTable& table, const fs::path& base_directory) {
  table.validate_keys(list_valid_keys(""));
  SettingsFile settings;
  for (const Option& option : get_options()) {
    const auto [table_name, key] = split_key(option.key);
    const std::optional<TomlTable> parent_table = table_name.empty() ? table : table.get_table(table_name);
    if (key.empty() || !parent_table) continue;
    if (!table_name.empty()) parent_table->validate_keys(list_valid_keys(table_name));
    for (StringValue& text : read_values(*parent_table, key, option.binding)) {
      if (option.binding.type == OptionBinding::Type::kPath) text.value = base_directory / text.value;
      if (const ParseResult<void> result = option.binding.validate_value(text.value); !result)
        text.throw_error(std::format("`{}` must be {}, got {}", key, result.error(), text.value));
      settings.option_values[&option].push_back(text.value);
    }
  }
  for (const TomlTable& entry : table.get_table_array(kSuppressionsKey))
    settings.suppressions.push_back(read_suppression(entry));
  return settings;
}

std::optional<SettingsFile> read_settings_file(const fs::path& settings_path) {
  const std::string contents = read_file(settings_path);
  const bool is_pyproject = settings_path.filename() == "pyproject.toml";
  // Do not report syntax errors in a pyproject.toml that has no whofreed settings.
  if (is_pyproject && !contents.contains("whofreed")) return std::nullopt;
  std::optional<TomlTable> table = TomlTable::parse(contents, settings_path);
  for (const char* key : {"tool", "whofreed"}) table = is_pyproject && table ? table->get_table(key) : table;
  return table ? std::optional(read_settings(*table, settings_path.parent_path())) : std::nullopt;
}

// Any user can create a settings file in a world-writable directory such as /tmp, and it could suppress
// findings or name an output file to overwrite.
bool is_trusted(const fs::path& settings_path) {
  struct stat file_status{};
  struct stat directory_status{};
  return stat(settings_path.c_str(), &file_status) == 0 &&
         stat((settings_path.parent_path() / ".").c_str(), &directory_status) == 0 &&
         ((directory_status.st_mode & S_IWOTH) == 0 || file_status.st_uid == geteuid() ||
          file_status.st_uid == directory_status.st_uid);
}

}  // namespace

SettingsFile load_settings_file(const std::optional<std::string>& path) {
  if (path) return read_settings_file(*path).value_or(SettingsFile{});
  std::error_code ignored_error;
  fs::path search_directory;
  for ([[maybe_unused]] const fs::path& path_component : fs::current_path(ignored_error)) {
    for (const char* file_name : {"whofreed.toml", "pyproject.toml"}) {
      if (auto settings = is_trusted(search_directory / file_name)
                              ? read_settings_file(search_directory / file_name)
                              : std::nullopt) {
        settings->discovery_directory = search_directory / ".";
        return *settings;
      }
    }
    search_directory /= "..";
  }
  return {};
}

}  // namespace whofreed::config
