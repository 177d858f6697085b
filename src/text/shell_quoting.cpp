#include "text/shell_quoting.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <string_view>

namespace whofreed {

std::string quote_shell_argument(const std::string& argument) {
  const auto is_shell_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=/.,:@%").contains(static_cast<char>(c));
  };
  if (!argument.empty() && std::ranges::all_of(argument, is_shell_safe)) return argument;
  std::string quoted = "'";
  for (const char c : argument) {
    if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      quoted += std::format("'$'\\x{:02x}''", static_cast<int>(c));
    } else {
      quoted += c == '\'' ? "'\\''" : std::string(1, c);
    }
  }
  return quoted + "'";
}

}  // namespace whofreed
