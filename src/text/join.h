// Joins strings with a separator.
#pragma once

#include <ranges>
#include <string>
#include <string_view>

namespace whofreed {

template <std::ranges::viewable_range Strings>
std::string join_strings(Strings&& strings, std::string_view separator) {
  return std::forward<Strings>(strings) | std::views::join_with(separator) | std::ranges::to<std::string>();
}

}  // namespace whofreed
