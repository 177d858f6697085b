#include "text/toml_table.h"

// Accepts TOML 1.1, which other tools' tables in pyproject.toml may use.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#define TOML_MAX_NESTED_VALUES 64
#include <toml++/toml.h>

#include <algorithm>
#include <format>
#include <stdexcept>

#include "text/join.h"

namespace whofreed {
namespace {

SourceLocation get_location(const toml::source_region& source) {
  return {std::format("{}:{}", source.path ? *source.path : "", std::max(source.begin.line, 1U))};
}

// Returns null if `key` is absent. Throws if its value fails `has_expected_type`.
const toml::node* find_typed_node(const toml::table& table, std::string_view key,
                                  bool (*has_expected_type)(const toml::node&),
                                  std::string_view expected_type) {
  const toml::node* node = table.get(key);
  if (node != nullptr && !has_expected_type(*node))
    get_location(node->source()).throw_error(std::format("`{}` must be {}", key, expected_type));
  return node;
}

StringValue to_string_value(const toml::node& node) {
  return {get_location(node.source()), node.ref<std::string>()};
}

// Returns the offset after the string whose opening quote is at `offset`.
size_t skip_string(std::string_view text, size_t offset) {
  const char quote = text[offset];
  const bool is_multiline = text.substr(offset).starts_with(std::string(3, quote));
  const std::string delimiter(is_multiline ? 3 : 1, quote);
  offset += delimiter.size();
  while (offset < text.size() && !text.substr(offset).starts_with(delimiter))
    offset += quote == '"' && text[offset] == '\\' ? 2 : 1;
  // The contents of a multi-line string may end in quotes.
  return is_multiline ? text.find_first_not_of(quote, offset) : offset + 1;
}

// toml++ recurses once for each part of a dotted key, and limits only the nesting of values.
void validate_key_depth(std::string_view text, const std::string& path) {
  constexpr size_t kMaxKeyParts = 32;
  size_t part_count = 1;
  for (size_t offset = 0; offset < text.size();) {
    const char character = text[offset];
    if (std::string_view("=,\n").contains(character)) part_count = 1;
    if (character == '.' && ++part_count > kMaxKeyParts)
      SourceLocation{std::format("{}:{}", path, std::ranges::count(text.substr(0, offset), '\n') + 1)}
          .throw_error(std::format("a dotted key has more than {} parts", kMaxKeyParts));
    if (character == '"' || character == '\'') {
      offset = skip_string(text, offset);
    } else {
      offset = character == '#' ? text.find('\n', offset) : offset + 1;
    }
  }
}

}  // namespace

void SourceLocation::throw_error(std::string_view error_message) const {
  throw std::runtime_error(std::format("{}: {}", file_and_line, error_message));
}

struct TomlTable::Node {
  std::shared_ptr<const toml::table> document;
  const toml::table& table;
};

TomlTable::TomlTable(std::shared_ptr<const Node> node)
    : SourceLocation(get_location(node->table.source())), node_(std::move(node)) {}

TomlTable TomlTable::parse(std::string_view text, const std::string& path) {
  validate_key_depth(text, path);
  try {
    const auto document = std::make_shared<const toml::table>(toml::parse(text, std::string(path)));
    return TomlTable(std::make_shared<Node>(Node{document, *document}));
  } catch (const toml::parse_error& error) {
    get_location(error.source()).throw_error(error.description());
  }
}

void TomlTable::validate_keys(const std::vector<std::string_view>& allowed_keys) const {
  for (const auto& [key, value] : node_->table) {
    if (!std::ranges::contains(allowed_keys, key.str()))
      get_location(key.source())
          .throw_error(std::format("unknown key `{}`; the valid keys are {}", key.str(),
                                   join_strings(allowed_keys, ", ")));
  }
}

std::optional<bool> TomlTable::get_bool(std::string_view key) const {
  const toml::node* node = find_typed_node(
      node_->table, key, [](const toml::node& candidate) { return candidate.is_boolean(); }, "true or false");
  return node == nullptr ? std::nullopt : node->value<bool>();
}

std::optional<NumberValue> TomlTable::get_number(std::string_view key) const {
  const toml::node* node = find_typed_node(
      node_->table, key, [](const toml::node& candidate) { return candidate.is_number(); }, "a number");
  if (node == nullptr) return std::nullopt;
  return NumberValue{get_location(node->source()),
                     node->is_integer() ? static_cast<double>(node->ref<int64_t>()) : node->ref<double>()};
}

std::optional<StringValue> TomlTable::get_string(std::string_view key) const {
  const toml::node* node = find_typed_node(
      node_->table, key, [](const toml::node& candidate) { return candidate.is_string(); }, "a string");
  return node == nullptr ? std::nullopt : std::optional(to_string_value(*node));
}

std::vector<StringValue> TomlTable::get_string_list(std::string_view key) const {
  const auto has_expected_type = [](const toml::node& candidate) {
    return candidate.is_string() ||
           (candidate.is_array() && std::ranges::all_of(*candidate.as_array(), &toml::node::is_string));
  };
  const toml::node* node = find_typed_node(node_->table, key, has_expected_type, "a list of strings");
  if (node == nullptr) return {};
  if (node->is_string()) return {to_string_value(*node)};
  std::vector<StringValue> values;
  for (const toml::node& element : *node->as_array()) values.push_back(to_string_value(element));
  return values;
}

std::optional<TomlTable> TomlTable::get_table(std::string_view key) const {
  const toml::node* node = find_typed_node(
      node_->table, key, [](const toml::node& candidate) { return candidate.is_table(); }, "a table");
  if (node == nullptr) return std::nullopt;
  return TomlTable(std::make_shared<Node>(Node{node_->document, *node->as_table()}));
}

std::vector<TomlTable> TomlTable::get_table_array(std::string_view key) const {
  const auto has_expected_type = [](const toml::node& candidate) { return candidate.is_array_of_tables(); };
  const toml::node* node = find_typed_node(node_->table, key, has_expected_type,
                                           std::format("written as [[{}]], with double brackets", key));
  std::vector<TomlTable> subtables;
  for (size_t i = 0; node != nullptr && i < node->as_array()->size(); ++i)
    subtables.push_back(
        TomlTable(std::make_shared<Node>(Node{node_->document, *node->as_array()->at(i).as_table()})));
  return subtables;
}

}  // namespace whofreed
