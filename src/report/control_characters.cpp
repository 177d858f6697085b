#include "report/control_characters.h"

#include <cstdint>
#include <format>

namespace whofreed::report {

std::string escape_control_characters(std::string_view text) {
  std::string output;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const auto next_byte = static_cast<uint8_t>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && (next_byte & 0xe0U) == 0x80) {  // a C1 control character in UTF-8
      output += std::format("\\x{:02x}", static_cast<uint8_t>(text[++i]));
    } else if (byte == '\t') {
      output += ' ';
    } else if (byte < ' ' || byte == 0x7f) {
      output += std::format("\\x{:02x}", byte);
    } else {
      output += text[i];
    }
  }
  return output;
}

}  // namespace whofreed::report
