#include "target/frame_origin.h"

#include <algorithm>
#include <initializer_list>

#include "runtimes/cpython/paths.h"
#include "runtimes/runtime_modules.h"
#include "text/prefix.h"

namespace whofreed::target {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> substrings) {
  return std::ranges::any_of(substrings, [&](auto substring) { return text.contains(substring); });
}

}  // namespace

// Also tests the function and file names, because standard library code and CPython macros are compiled into
// other modules.
bool is_runtime_frame(const Frame& frame) {
  return runtimes::is_runtime_module(frame.module) || frame.function == "_start" ||
         starts_with_any(frame.function, {"std::", "__gnu_cxx::", "core::", "alloc::", "<std::", "<core::",
                                          "<alloc::", "__rust", "__rdl_", "ffi_call"}) ||
         frame.module.starts_with("libffi") ||
         contains_any(frame.file, {"/include/c++/", "/include/python3", "/Include/", "/rustc/"});
}

bool is_installed_path(const std::string& path) {
  return cpython::is_library_file(path) ||
         starts_with_any(path, {"/usr/include/", "/usr/lib", "/lib/", "/lib64/"}) ||
         contains_any(path, {"/.cargo/registry/", "/.cargo/git/"});
}

}  // namespace whofreed::target
