// Logs the CUDA driver's allocations and frees.
#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/host_memory.h"
#include "agent/gpu/kernel_arguments.h"

namespace whofreed::agent::gpu::cuda {
namespace {

using protocol::GpuMemory;
using protocol::Range;
using enum GpuRecordType;

void log_range(const Call& call, GpuMemory memory, Range range) {
  add_gpu_range(range);
  call.log({.type = kAllocate,
            .memory = memory,
            .handle = range.start,
            .size = range.size,
            .call_site = call.capture_call_site()});
}

template <GpuMemory kMemory>
void log_allocation(const Call& call) {
  log_range(call, kMemory, {call.dereference(0), call.arguments[1]});
}

void log_pitched_allocation(const Call& call) {
  log_range(call, GpuMemory::kDevice, {call.dereference(0), call.dereference(1) * call.arguments[3]});
}

void log_mapping(const Call& call) {
  log_range(call, GpuMemory::kDevice, {call.arguments[0], call.arguments[1]});
}

// Memory that comes from elsewhere may occupy the addresses of a freed allocation.
void log_imported_memory(const Call& call) {
  Range range{};
  if (call.arguments[0] != 0 && driver.get_address_range != nullptr &&
      driver.get_address_range(&range.start, &range.size, call.dereference(0)) == 0) {
    log_range(call, GpuMemory::kDevice, range);
  }
}

void log_unmapping(const Call& call) {
  call.log({.type = kForget, .handle = call.arguments[0], .size = call.arguments[1]});
}

void log_registration(const Call& call) {
  const Range range{call.arguments[0], call.arguments[1]};
  add_gpu_range(range);
  log_registered_range(call, range);
}

void log_unregistration(const Call& call) {
  call.log({.type = kContextComplete});
  call.log({.type = kForget, .handle = call.arguments[0], .size = 1});
}

// The free is logged first, because another thread may receive the address before the call returns. A free
// that is not stream-ordered waits for the device.
template <GpuMemory kMemory, bool kIsStreamOrdered = false>
Word free_memory(const Call& call) {
  const Word address = call.arguments[0];
  if (address == 0) return call.forward();
  if (!kIsStreamOrdered) call.log({.type = kContextComplete});
  call.log({.type = kFree,
            .memory = kMemory,
            .stream = kIsStreamOrdered ? get_stream(call, 1) : 0,
            .handle = address,
            .call_site = call.capture_call_site()});
  const Word status = call.forward();
  if (!is_success(status)) call.log({.type = kForget, .handle = address, .size = 1});
  return status;
}

constexpr auto kMemoryInterceptors = std::to_array<Interceptor>({
    {"cuMemAlloc", after_success<log_allocation<GpuMemory::kDevice>>},
    {"cuMemAllocManaged", after_success<log_allocation<GpuMemory::kDevice>>},
    {"cuMemAllocAsync", after_success<log_allocation<GpuMemory::kDevice>>},
    {"cuMemAllocFromPoolAsync", after_success<log_allocation<GpuMemory::kDevice>>},
    {"cuMemAllocPitch", after_success<log_pitched_allocation>},
    {"cuMemAllocHost", after_success<log_allocation<GpuMemory::kPinned>>},
    {"cuMemHostAlloc", after_success<log_allocation<GpuMemory::kPinned>>},
    {"cuMemFree", free_memory<GpuMemory::kDevice>},
    {"cuMemFreeAsync", free_memory<GpuMemory::kDevice, true>},
    {"cuMemFreeHost", free_memory<GpuMemory::kPinned>},
    {"cuMemHostRegister", after_success<log_registration>},
    {"cuMemHostUnregister", before_call<log_unregistration>},
    {"cuMemMap", after_success<log_mapping>},
    {"cuMemUnmap", before_call<log_unmapping>},
    {"cuIpcOpenMemHandle", after_success<log_imported_memory>},
    {"cuMemPoolImportPointer", after_success<log_imported_memory>},
    {"cuExternalMemoryGetMappedBuffer", after_success<log_imported_memory>},
    {"cuGraphicsResourceGetMappedPointer", after_success<log_imported_memory>},
    {"cuModuleGetGlobal", after_success<log_imported_memory>},
    {"cuLibraryGetGlobal", after_success<log_imported_memory>},
});

}  // namespace

std::span<const Interceptor> get_memory_interceptors() { return kMemoryInterceptors; }

}  // namespace whofreed::agent::gpu::cuda
