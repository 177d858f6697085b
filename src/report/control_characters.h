// Makes untrusted strings from the target safe to print.
#pragma once

#include <string>
#include <string_view>

namespace whofreed::report {

// Escapes control characters, so that strings from the target cannot inject terminal escape sequences.
std::string escape_control_characters(std::string_view text);

}  // namespace whofreed::report
