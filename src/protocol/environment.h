// Variable lookup in an environment block. getenv is not usable: shells interpose it with an implementation
// that may allocate.
#pragma once

#include <cstring>
#include <string_view>

namespace whofreed::protocol {

inline bool defines_variable(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
}

inline const char* find_variable(char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (defines_variable(*environment, name)) return *environment + name.size() + 1;
  }
  return nullptr;
}

}  // namespace whofreed::protocol
