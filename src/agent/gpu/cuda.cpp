#include "agent/gpu/cuda.h"

#include "agent/gpu/cuda_driver.h"

namespace whofreed::agent::gpu::cuda {
namespace {

Word bind_symbol(std::string_view name, bool has_per_thread_default_stream, Word target);

// The runtime and the math libraries obtain every function this way, by its name without suffixes.
void replace_returned_function(const Call& call) {
  constexpr uint64_t kPerThreadDefaultStreamFlag = 2;
  std::string_view name = &call.dereference<const char>(0);
  if (name == "cuCtxSynchronize" && call.get_uint32(2) >= 13'000) name = "cuCtxSynchronize_v2";
  Word& function = call.dereference(1);
  if (function != 0 && !is_interceptor_stub(function))
    function = bind_symbol(name, (call.arguments[3] & kPerThreadDefaultStreamFlag) != 0, function);
}

void invalidate_kernels(const Call& /*call*/) { ++driver.module_generation; }

void log_context_destruction(const Call& call) {
  invalidate_kernels(call);
  call.log({.type = GpuRecordType::kContextComplete});
}

constexpr auto kLoaderInterceptors = std::to_array<Interceptor>({
    {"cuGetProcAddress", after_success<replace_returned_function>},
    {"cuModuleUnload", before_call<invalidate_kernels>},
    {"cuLibraryUnload", before_call<invalidate_kernels>},
    {"cuDevicePrimaryCtxRelease", before_call<invalidate_kernels>},
    {"cuDevicePrimaryCtxReset", before_call<log_context_destruction>},
    {"cuCtxDestroy", before_call<log_context_destruction>},
});

// The versions of a function agree in the arguments that are read, unless one has an entry of its own.
const Interceptor* find_cuda_interceptor(std::string_view name) {
  for (const std::string_view candidate :
       {name, std::string_view(name.begin(), std::ranges::find(name, '_'))}) {
    for (const std::span<const Interceptor> interceptors :
         {std::span<const Interceptor>(kLoaderInterceptors), get_memory_interceptors(),
          get_work_interceptors(), get_ordering_interceptors(), get_graph_interceptors()}) {
      if (const Interceptor* interceptor = find_interceptor(interceptors, candidate)) return interceptor;
    }
  }
  return nullptr;
}

Word bind_symbol(std::string_view name, bool has_per_thread_default_stream, Word target) {
  const Interceptor* interceptor = find_cuda_interceptor(name);
  if (interceptor == nullptr) return target;
  return bind_interceptor(
      {interceptor, target, protocol::GpuFramework::kCuda, has_per_thread_default_stream});
}

void resolve_driver_functions(const ElfImage& library) {
  const auto resolve = [&]<class Function>(Function& function, const char* name) {
    function = library.find_symbol_address<Function>(name);
  };
  resolve(driver.get_current_context, "cuCtxGetCurrent");
  resolve(driver.get_capture_status, "cuStreamIsCapturing");
  resolve(driver.get_address_range, "cuMemGetAddressRange_v2");
  resolve(driver.get_memory_info, "cuMemGetInfo_v2");
  resolve(driver.get_parameter_info[0], "cuFuncGetParamInfo");
  resolve(driver.get_parameter_info[1], "cuKernelGetParamInfo");
  resolve(driver.get_name[0], "cuFuncGetName");
  resolve(driver.get_name[1], "cuKernelGetName");
}

}  // namespace

bool is_intercepted(std::string_view name) {
  return name.starts_with("cu") && find_cuda_interceptor(name) != nullptr;
}

Word bind_function(const ElfImage& library, std::string_view name, Word target) {
  resolve_driver_functions(library);
  return bind_symbol(name, name.ends_with("_ptsz") || name.ends_with("_ptds"), target);
}

}  // namespace whofreed::agent::gpu::cuda
