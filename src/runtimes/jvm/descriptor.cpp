#include "runtimes/descriptor.h"

#include "text/prefix.h"

namespace whofreed::jvm {

constinit const runtimes::Descriptor kDescriptor{
    .language_name = "java",
    .is_jit_module = [](std::string_view name) { return name == "libjvm.so"; },
    .is_support_module =
        [](std::string_view name) {
          return name == "java" || starts_with_any(name, {"libjava.", "libjli.", "libnio."});
        },
    .is_finalizer_thread = [](std::string_view name) { return name.starts_with("Finalizer"); },
    .is_cleaner_thread =
        [](std::string_view name) {
          return starts_with_any(name, {"Common-Cleaner", "Cleaner-", "Reference Handl", "JNA Cleaner"});
        }};

}  // namespace whofreed::jvm
