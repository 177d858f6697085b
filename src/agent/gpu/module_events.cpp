// Routes each module's calls of a GPU driver or framework to the interceptors, as the modules are loaded.
#include <algorithm>

#include "agent/base/got_patcher.h"
#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/cpython/interpreter.h"
#include "agent/gpu/cuda.h"
#include "agent/gpu/cupy.h"
#include "agent/gpu/opencl.h"
#include "agent/gpu/pytorch.h"
#include "agent/thread/supervisor_client.h"
#include "protocol/gpu_libraries.h"

namespace whofreed::agent::gpu {
namespace {

// File name prefixes of libraries that divide the driver's allocations in a way that is not observed.
constexpr auto kUnobservedPools = std::to_array<std::string_view>({
    "xla_cuda_plugin",
    "libtensorflow_cc",
    "libonnxruntime_providers_cuda",
    "librmm",
    "libmxnet",
    "libphi_gpu",
    "libnvinfer.",
    "libggml-cuda",
    "libarrow_cuda",
});

bool is_driver_function(std::string_view name) {
  return cuda::is_intercepted(name) || opencl::is_intercepted(name);
}

// Returns 0 unless `target` is in a driver. So a wrapper library's calls are logged only once.
Word bind_driver_function(std::string_view name, Word target) {
  const std::optional<ElfImage> library = ElfImage::find_containing(target);
  if (!library || !protocol::is_gpu_driver(library->get_file_name())) return 0;
  return (cuda::is_intercepted(name) ? cuda::bind_function : opencl::bind_function)(*library, name, target);
}

Word redirect_import(const ElfImage& image, const ImportEntry& import) {
  if (!import.is_function) return 0;
  return is_driver_function(import.name)
             ? bind_driver_function(import.name, resolve_import_target(image, import))
             : pytorch::redirect_import(image, import);
}

void on_load(const ElfImage& image) {
  redirect_imports(image, redirect_import);
  pytorch::intercept_allocators(image);
  const std::string_view file_name = image.get_file_name();
  if (std::ranges::any_of(kUnobservedPools,
                          [&](std::string_view prefix) { return file_name.starts_with(prefix); }))
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kGpuPool, file_name);
}

// A plugin that registers itself from its constructors is never passed to dlsym.
void on_first_frame(const ElfImage& image) {
  const Lock lock(LockId::kImports);
  redirect_imports(image, redirect_import);
}

Word on_dlsym(const SymbolLookup& lookup) {
  const std::string_view name = lookup.name;
  // The interpreter holds the GIL when it looks up an extension's entry point. Both frameworks load further
  // extensions after the modules that are intercepted.
  if (name.starts_with("PyInit") && cpython::has_interpreter()) {
    cupy::intercept_python_objects();
    pytorch::intercept_python_objects();
  }
  return is_driver_function(name) ? bind_driver_function(name, lookup.resolve_function()) : 0;
}

constexpr ModuleObserver kGpuModuleObserver{
    .on_load = on_load, .on_first_frame = on_first_frame, .on_dlsym = on_dlsym, .is_innermost = true};
WHOFREED_REGISTER_MODULE_OBSERVER(kGpuModuleObserver);

}  // namespace
}  // namespace whofreed::agent::gpu
