// Demangles C++ and Rust symbols.
#pragma once

#include <string>
#include <string_view>

namespace whofreed::target {

// The result omits parameter lists, symbol versions and compiler clone suffixes such as `.cold`.
std::string demangle_symbol(std::string_view symbol);

// Keeps the parameter list. Returns `symbol` if it is not mangled.
std::string demangle_signature(const std::string& symbol);

}  // namespace whofreed::target
