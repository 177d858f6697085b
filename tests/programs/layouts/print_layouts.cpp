// Prints every value of cpython/layout.h as `BUILD NAME VALUE` lines. Reflection enumerates the members and
// the constants, so a new one cannot be omitted.
#ifdef __cpp_impl_reflection  // Clang 22, which runs the linter, cannot parse C++26 reflection.
#include <cstdio>
#include <meta>
#include <string>

#include "runtimes/cpython/layout.h"

namespace {

namespace cpython = whofreed::cpython;

constexpr auto kAccess = std::meta::access_context::unchecked();

template <class Value>
void print_value(const std::string& build, const std::string& name, const Value& value) {
  if constexpr (std::is_class_v<Value>) {
    template for (constexpr auto member : define_static_array(nonstatic_data_members_of(^^Value, kAccess))) {
      print_value(build, (name.empty() ? "" : name + ".") + identifier_of(member).data(), value.[:member:]);
    }
  } else {
    std::printf("%s %s %lld\n", build.c_str(), name.c_str(), static_cast<long long>(value));
  }
}

void print_constants(const std::string& build) {
  template for (constexpr auto member : define_static_array(members_of(^^whofreed::cpython, kAccess))) {
    if constexpr (is_variable(member)) {
      if constexpr (!is_class_type(type_of(member))) {
        print_value(build, identifier_of(member).data(), [:member:]);
      }
    }
  }
  template for (constexpr auto field : define_static_array(enumerators_of(^^cpython::TypeField))) {
    print_value(build, std::string("TypeField.") + identifier_of(field).data(), [:field:]);
  }
}

}  // namespace

int main() {
  for (const cpython::Layout& layout : cpython::kLayouts) {
    const std::string build = "3." + std::to_string(layout.minor_version) + (layout.free_threaded ? "t" : "");
    print_value(build, "", layout);
    print_constants(build);
  }
}
#endif
