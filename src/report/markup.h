// Escapes untrusted strings from the target for HTML and XML.
#pragma once

#include <string>
#include <string_view>

namespace whofreed::report {

// Escapes `text` for element content or a quoted attribute. Control characters become \xNN, as in text
// output.
std::string escape_markup(std::string_view text);
// Like escape_markup(), but preserves newlines.
std::string escape_markup_lines(std::string_view text);

}  // namespace whofreed::report
