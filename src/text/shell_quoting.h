// Quotes an argument for a shell command line.
#pragma once

#include <string>

namespace whofreed {

// Control characters use ANSI-C quoting, so that the command line can be printed and pasted.
std::string quote_shell_argument(const std::string& argument);

}  // namespace whofreed
