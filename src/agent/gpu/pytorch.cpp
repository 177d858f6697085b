#include "agent/gpu/pytorch.h"

#include <atomic>

#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/pool_blocks.h"
#include "agent/gpu/python_functions.h"
#include "agent/gpu/stack_scrubber.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::gpu::pytorch {
namespace {

using protocol::GpuMemory;
using protocol::Range;

constexpr auto kFramework = protocol::GpuFramework::kPyTorch;
constexpr std::string_view kDeviceLibrary = "libc10_cuda.so";
constexpr int8_t kCudaDeviceType = 1;

// The words of a c10::DataPtr, as libstdc++ lays out its unique_ptr.
enum DataPtrWord : uint8_t { kData, kDeleter, kContext };
using DataPtr = decltype(PoolBlock::handle);

struct ThreadPoolState {
  Range reported_allocation;
  Word stream_id;
};
constinit thread_local ThreadPoolState thread_pool_state{};
constinit std::atomic<bool> is_device_pool_observed = false;

// The device allocator calls this for each block, with a negative size for a free.
void log_memory_report(const Call& call) {
  if (static_cast<int8_t>(call.arguments[4]) != kCudaDeviceType) return;
  const auto size = static_cast<int64_t>(call.arguments[1]);
  const Range range{call.arguments[0], static_cast<uint64_t>(std::abs(size))};
  if (size < 0) {
    log_pool_free(call, GpuMemory::kDevicePool, range);
  } else {
    thread_pool_state.reported_allocation = range;
    log_pool_allocation(call, GpuMemory::kDevicePool, range);
  }
}

// A CUDAStream is passed as its device and its id.
void scrub_on_stream_change(const Call& call) {
  if (std::exchange(thread_pool_state.stream_id, call.arguments[1]) != call.arguments[1]) scrub_stack();
}

// Allocator::allocate takes the address of its result, the allocator and a size.
PoolBlock allocate_block(const Call& call) {
  thread_pool_state.reported_allocation = {};
  static_cast<void>(call.forward());
  const DataPtr& result = call.dereference<DataPtr>(0);
  const Range range = thread_pool_state.reported_allocation;
  const bool is_reported = result[kData] == range.start && result[kContext] == range.start;
  return {is_reported ? range : Range{}, result, [](const PoolBlock& block) {
            reinterpret_cast<void (*)(Word)>(block.handle[kDeleter])(block.handle[kContext]);
          }};
}

Word allocate_device_block(const Call& call) {
  call.dereference<DataPtr>(0) = allocate_outside_quarantine(call, allocate_block).handle;
  return call.arguments[0];
}

void log_pinned_free(const Call& call) {
  log_owned_pool_free(call, GpuMemory::kPinnedPool, call.arguments[0]);
}
constexpr Interceptor kPinnedDeleter{"HostAllocator::free", before_call<log_pinned_free>};

// The host allocator reports nothing, but unlike the device allocator it never compares a block's deleter.
Word allocate_pinned_block(const Call& call) {
  const Word result = call.forward();
  auto& block = call.dereference<DataPtr>(0);
  if (block[kData] == 0 || block[kContext] == 0) return result;
  log_pool_allocation(call, GpuMemory::kPinnedPool, {block[kData], call.arguments[2]}, block[kContext]);
  block[kDeleter] = bind_interceptor({&kPinnedDeleter, block[kDeleter], kFramework});
  return result;
}

void enter_private_pool(const Call& /*call*/) { ++cuda::driver.private_pool_count; }
void leave_private_pool(const Call& /*call*/) {
  if (cuda::driver.private_pool_count > 0) --cuda::driver.private_pool_count;
}

constexpr Interceptor kMemoryReport{"CUDACachingAllocator", before_call<log_memory_report>};
constexpr Interceptor kStreamChange{"setCurrentCUDAStream", before_call<scrub_on_stream_change>};
constexpr Interceptor kDeviceAllocator{"CUDACachingAllocator::allocate", allocate_device_block};
constexpr Interceptor kPinnedAllocator{"HostAllocator::allocate", allocate_pinned_block};
constexpr Interceptor kDataPointer{"Tensor.data_ptr", log_exposed_address};

// torch.compile fills a graph's private pool outside of the capture too. The names vary by release.
constexpr auto kPrivatePoolFunctions = std::to_array<Interceptor>({
    {"_cuda_beginAllocateToPool", before_call<enter_private_pool>},
    {"_cuda_beginAllocateCurrentThreadToPool", before_call<enter_private_pool>},
    {"_cuda_beginAllocateCurrentStreamToPool", before_call<enter_private_pool>},
    {"_cuda_endAllocateToPool", before_call<leave_private_pool>},
    {"_cuda_endAllocateCurrentStreamToPool", before_call<leave_private_pool>},
});

// `allocate` follows the two destructor entries in the virtual table of a c10::Allocator.
bool intercept_allocate(Word allocator, const Interceptor& interceptor) {
  const Word entry_address = arch::safe_load(allocator) + (2 * kWordSize);
  const std::optional<ElfImage> image = ElfImage::find_containing(entry_address);
  if (allocator == 0 || !image) return false;
  auto& entry = *reinterpret_cast<uint64_t*>(entry_address);
  return is_interceptor_stub(entry) ||
         image->overwrite_word(entry, bind_interceptor({&interceptor, entry, kFramework}));
}

Word find_host_allocator(const ElfImage& cuda_library) {
  // Before PyTorch 2.8, each backend had a getter of its own.
  if (const auto get_allocator =
          cuda_library.find_symbol_address<Word (*)()>("_ZN2at4cuda23getCachingHostAllocatorEv"))
    return get_allocator();
  Word (*get_allocator)(int8_t) = nullptr;
  ElfImage::for_each_until([&](const ElfImage& image) {
    get_allocator =
        image.find_symbol_address<Word (*)(int8_t)>("_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
    return get_allocator != nullptr;
  });
  return get_allocator == nullptr ? 0 : get_allocator(kCudaDeviceType);
}

}  // namespace

Word redirect_import(const ElfImage& image, const ImportEntry& import) {
  const std::string_view name = import.name;
  const Interceptor* interceptor = nullptr;
  if (name == "_ZN3c104cuda20setCurrentCUDAStreamENS0_10CUDAStreamE") interceptor = &kStreamChange;
  if (name == "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE" && image.has_file_name(kDeviceLibrary))
    interceptor = &kMemoryReport;
  const Word target = interceptor == nullptr ? 0 : resolve_import_target(image, import);
  if (target == 0 || is_interceptor_stub(target)) return 0;
  if (interceptor == &kMemoryReport) is_device_pool_observed = true;
  return bind_interceptor({interceptor, target, kFramework});
}

void intercept_allocators(const ElfImage& image) {
  bool is_observed = true;
  if (image.has_file_name(kDeviceLibrary)) {
    const auto* allocator =
        image.find_symbol_address<const Word*>("_ZN3c104cuda20CUDACachingAllocator9allocatorE");
    is_observed =
        is_device_pool_observed && allocator != nullptr && intercept_allocate(*allocator, kDeviceAllocator);
  } else if (image.has_file_name("libtorch_cuda.so")) {
    is_observed = intercept_allocate(find_host_allocator(image), kPinnedAllocator);
  }
  if (!is_observed)
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kGpuPool, image.get_file_name());
}

void intercept_python_objects() {
  if (!is_device_pool_observed) return;
  intercept_python_function(find_python_object("torch._C", {"TensorBase", "data_ptr"}), kDataPointer,
                            kFramework);
  for (const Interceptor& interceptor : kPrivatePoolFunctions)
    intercept_python_function(find_python_object("torch._C", {interceptor.name.data()}), interceptor,
                              kFramework);
}

}  // namespace whofreed::agent::gpu::pytorch
