#include "runtimes/descriptor.h"

#include "text/prefix.h"

namespace whofreed::dotnet {

// .NET code always maintains a frame pointer, so it needs no unwinder in the agent.
constinit const runtimes::Descriptor kDescriptor{
    .language_name = "dotnet",
    .is_jit_module = [](std::string_view name) { return name == "libcoreclr.so"; },
    .is_support_module =
        [](std::string_view name) {
          return name == "dotnet" ||
                 starts_with_any(name, {"libclr", "libhostfxr", "libhostpolicy", "libSystem."});
        },
    .is_jit_mapping =
        [](std::string_view path) {
          return path.ends_with(".dll") || path.starts_with("/memfd:doublemapper");
        },
    .is_finalizer_thread = [](std::string_view name) { return name.starts_with(".NET Finalizer"); }};

}  // namespace whofreed::dotnet
