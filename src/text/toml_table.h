// Typed access to user-written TOML. Each error message includes the file and line.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whofreed {

struct SourceLocation {
  std::string file_and_line;  // `file:line`

  [[noreturn]] void throw_error(std::string_view error_message) const;
};

struct StringValue : SourceLocation {
  std::string value;
};

struct NumberValue : SourceLocation {
  double value = 0;
};

// Each getter returns an empty result for a missing key, and throws for a value of the wrong type.
class TomlTable : public SourceLocation {
 public:
  static TomlTable parse(std::string_view text, const std::string& path);

  // Throws if the table has a key that is not in `allowed_keys`.
  void validate_keys(const std::vector<std::string_view>& allowed_keys) const;
  [[nodiscard]] std::optional<bool> get_bool(std::string_view key) const;
  [[nodiscard]] std::optional<NumberValue> get_number(std::string_view key) const;
  [[nodiscard]] std::optional<StringValue> get_string(std::string_view key) const;
  // Accepts a single string as a one-element list.
  [[nodiscard]] std::vector<StringValue> get_string_list(std::string_view key) const;
  [[nodiscard]] std::optional<TomlTable> get_table(std::string_view key) const;
  [[nodiscard]] std::vector<TomlTable> get_table_array(std::string_view key) const;

 private:
  struct Node;

  explicit TomlTable(std::shared_ptr<const Node> node);

  std::shared_ptr<const Node> node_;
};

}  // namespace whofreed
