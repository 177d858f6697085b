// Tests a string against several prefixes.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace whofreed {

constexpr bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

}  // namespace whofreed
