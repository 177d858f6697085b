#include <format>

#include "runtimes/dotnet/supervisor/clr_frames.h"
#include "target/runtime_support.h"

namespace whofreed::dotnet {
namespace {

std::unique_ptr<target::JitReader> create_jit_reader(const target::Memory& memory,
                                                     const target::Module& module) {
  return std::make_unique<target::ClrJitReader>(memory, module);
}

bool is_launcher(const std::filesystem::path& program) {
  std::error_code ignored;
  return program.filename() == "dotnet" ||
         std::filesystem::exists(program.string() + ".runtimeconfig.json", ignored);
}

std::vector<target::EnvironmentSetting> get_stress_settings(unsigned nursery_size_shift) {
  return {{.name = "DOTNET_GCgen0size", .value = std::format("{:x}", 0x10000U << nursery_size_shift)},
          {.name = "DOTNET_TieredCompilation", .value = "0"}};
}

bool is_finalizer_method(std::string_view name) {
  return name.ends_with(".Finalize") || name.ends_with(".ReleaseHandle");
}

}  // namespace

constinit const target::RuntimeSupport kSupport{
    .descriptor = &kDescriptor,
    .create_jit_reader = create_jit_reader,
    .collector = target::TracingCollector{.is_launcher = is_launcher,
                                          .get_stress_settings = get_stress_settings,
                                          .is_finalizer_method = is_finalizer_method,
                                          .keep_alive_api = "GC.KeepAlive or a SafeHandle",
                                          .cancel_finalizer_api = "GC.SuppressFinalize"}};

}  // namespace whofreed::dotnet
