#include "config/option_binding.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace whofreed::config {

ParseResult<void> OptionBinding::validate_value(const std::string& text) const {
  Settings discarded_settings;
  return assign_value(discarded_settings, text);
}

std::string NumberRange::format_interval() const {
  return std::format("{}{}, {}]", excludes_minimum ? '(' : '[', minimum, maximum);
}

ParseResult<double> NumberRange::parse_number(const std::string& text) const {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || (is_integer && value != std::trunc(value)))
    return std::unexpected(is_integer ? "an integer" : "a number");
  const bool is_in_range = (excludes_minimum ? value > minimum : value >= minimum) && value <= maximum;
  if (!is_in_range) return std::unexpected("in the range " + format_interval());
  return value;
}

OptionBinding bind_flag(bool Settings::* field) {
  return {.type = OptionBinding::Type::kBoolean,
          .assign_value = make_assigner(
              field, [](const std::string& text) { return ParseResult<bool>(text == "true"); })};
}

OptionBinding bind_path(std::optional<std::string> Settings::* field) {
  const auto parse_path = [](const std::string& text) { return ParseResult<std::string>(text); };
  return {.type = OptionBinding::Type::kPath,
          .placeholder = "FILE",
          .assign_value = make_assigner(field, parse_path)};
}

OptionBinding bind_list(std::vector<std::string> Settings::* field, std::string_view placeholder,
                        OptionBinding::Type element_type) {
  const auto append_element = [field](Settings& settings, const std::string& text) -> ParseResult<void> {
    (settings.*field).push_back(text);
    return {};
  };
  return {.type = element_type,
          .is_repeatable = true,
          .placeholder = placeholder,
          .assign_value = append_element};
}

OptionBinding bind_watched_site(protocol::WatchedSite Settings::* field) {
  const auto parse_site = [](const std::string& text) -> ParseResult<protocol::WatchedSite> {
    uint64_t bits = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bits, 16);
    if (error == std::errc() && *end == '\0') return protocol::WatchedSite(bits);
    return std::unexpected("the site from a hunt's replay line or a report's `watch` field");
  };
  return {.placeholder = "SITE", .assign_value = make_assigner(field, parse_site)};
}

}  // namespace whofreed::config
