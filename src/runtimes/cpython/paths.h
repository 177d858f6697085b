// Classifies the file names of modules and code objects.
#pragma once

#include <string_view>

namespace whofreed::cpython {

constexpr bool is_interpreter_module(std::string_view file_name) {
  return file_name.starts_with("python") || file_name.starts_with("libpython");
}

constexpr bool is_importlib_file(std::string_view file) { return file.starts_with("<frozen importlib"); }

// Returns whether `file` belongs to the standard library or an installed package, as opposed to user code.
constexpr bool is_library_file(std::string_view file) {
  return file.empty() || file.starts_with("<frozen ") || file.contains("/lib/python3") ||
         file.contains("/lib64/python3") || file.contains("/site-packages/") ||
         file.contains("/dist-packages/");
}

}  // namespace whofreed::cpython
