#include "report/markup.h"

#include "report/control_characters.h"

namespace whofreed::report {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : escape_control_characters(text)) {
    switch (c) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      default:
        escaped += c;
    }
    // XML cannot represent U+FFFE or U+FFFF, even escaped, so they become U+FFFD.
    if ((c == '\xbe' || c == '\xbf') &&
        std::string_view(escaped).substr(0, escaped.size() - 1).ends_with("\xef\xbf"))
      escaped.back() = '\xbd';
  }
  return escaped;
}

std::string escape_markup_lines(std::string_view text) {
  std::string escaped;
  for (size_t line_end = 0; (line_end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(line_end + 1))
    escaped += escape_markup(text.substr(0, line_end)) + '\n';
  return escaped + escape_markup(text);
}

}  // namespace whofreed::report
