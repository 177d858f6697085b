// The value types of options. A binding parses an option's text and stores the result in a field of Settings.
#pragma once

#include <algorithm>
#include <expected>
#include <format>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/settings.h"
#include "text/join.h"

namespace whofreed::config {

// The error is the violated constraint, which completes the phrase "must be": `an integer`.
template <class Value>
using ParseResult = std::expected<Value, std::string>;

struct OptionBinding {
  // The type in the configuration file, in which a kPath is relative to the file's directory.
  enum class Type : uint8_t { kBoolean, kNumber, kString, kPath };

  Type type = Type::kString;
  bool is_repeatable = false;
  std::string_view placeholder;  // names the value in the help; empty for a flag
  std::string range;             // in interval notation; kNumber only
  std::vector<std::string> choices;
  std::string default_text;  // empty if the field has no default value
  // The text of a kBoolean is "true" or "false".
  std::function<ParseResult<void>(Settings&, const std::string& text)> assign_value;

  [[nodiscard]] ParseResult<void> validate_value(const std::string& text) const;
};

// An interval of real numbers or of integers.
struct NumberRange {
  double minimum = 0;
  double maximum = 0;
  bool is_integer = false;
  bool excludes_minimum = false;

  [[nodiscard]] std::string format_interval() const;
  // If `is_integer`, also accepts a floating-point spelling such as 2.0.
  [[nodiscard]] ParseResult<double> parse_number(const std::string& text) const;
};

OptionBinding bind_flag(bool Settings::* field);
OptionBinding bind_path(std::optional<std::string> Settings::* field);
OptionBinding bind_list(std::vector<std::string> Settings::* field, std::string_view placeholder,
                        OptionBinding::Type element_type);
OptionBinding bind_watched_site(protocol::WatchedSite Settings::* field);

// `parse_text` converts the text to a ParseResult.
template <class Field, class Parser>
auto make_assigner(Field Settings::* field, const Parser& parse_text) {
  return [=](Settings& settings, const std::string& text) {
    return parse_text(text).transform([&](auto value) { settings.*field = std::move(value); });
  };
}

// `Field` is an arithmetic type, or an optional of one if there is no default.
template <class Field>
OptionBinding bind_number(Field Settings::* field, std::string_view placeholder, NumberRange range) {
  const std::optional<double> default_value = Settings{}.*field;
  return {.type = OptionBinding::Type::kNumber,
          .placeholder = placeholder,
          .range = range.format_interval(),
          .default_text = default_value ? std::format("{}", *default_value) : "",
          .assign_value =
              make_assigner(field, [=](const std::string& text) { return range.parse_number(text); })};
}

template <class Field>
OptionBinding bind_integer(Field Settings::* field, std::string_view placeholder, double minimum,
                           double maximum) {
  return bind_number(field, placeholder, {.minimum = minimum, .maximum = maximum, .is_integer = true});
}

template <class Field>
OptionBinding bind_duration(Field Settings::* field) {
  constexpr double kMaxDurationSeconds = 1e9;
  return bind_number(field, "SECONDS", {.maximum = kMaxDurationSeconds, .excludes_minimum = true});
}

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <class Field>
OptionBinding bind_choice(Field Settings::* field, std::string_view placeholder,
                          const Choices<Field>& choices) {
  OptionBinding binding{.placeholder = placeholder};
  for (const auto& [name, value] : choices) {
    binding.choices.push_back(name);
    if (value == Settings{}.*field) binding.default_text = name;
  }
  binding.assign_value = make_assigner(field, [choices](const std::string& text) -> ParseResult<Field> {
    const auto found = std::ranges::find(choices, text, &Choices<Field>::value_type::first);
    if (found != choices.end()) return found->second;
    return std::unexpected("one of " + join_strings(std::views::keys(choices), ", "));
  });
  return binding;
}

}  // namespace whofreed::config
