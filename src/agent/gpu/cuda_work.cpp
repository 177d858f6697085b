// Logs CUDA's kernel launches, copies and memsets, with the memory that they name.
#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/kernel_arguments.h"
#include "agent/gpu/stack_scrubber.h"

namespace whofreed::agent::gpu::cuda {
namespace {

using protocol::GpuOperation;
using protocol::GpuPointer;
using enum protocol::PointerSource;

void log_kernel(const Call& call, const KernelArguments& arguments, Word stream, Word graph = 0) {
  call.log({.type = GpuRecordType::kSubmit,
            .operation = GpuOperation::kKernel,
            .kernel_name = arguments.kernel_name,
            .stream = stream,
            .graph = graph,
            .call_site = arguments.pointer_count == 0 ? protocol::CallSiteInfo() : call.capture_call_site()},
           arguments.get_pointers());
}

template <bool kHasExtra>
void log_launch(const Call& call) {
  log_kernel(call, {call.arguments[0], call.arguments[9], kHasExtra ? call.arguments[10] : 0},
             get_stream(call, 8));
}

void log_configured_launch(const Call& call) {
  struct LaunchConfig {
    std::array<uint32_t, 7> dimensions;
    Word stream;
  };
  log_kernel(call, {call.arguments[1], call.arguments[2], call.arguments[3]},
             resolve_stream(call, call.dereference<LaunchConfig>(0).stream));
}

void log_kernel_node(const Call& call) {
  struct NodeParameters {
    Word function;
    std::array<uint32_t, 7> dimensions;
    Word parameters;
    Word extra;
    Word kernel;  // only in the version that allows a null `function`
  };
  const auto& node = call.dereference<NodeParameters>(4);
  log_kernel(call, {node.function != 0 ? node.function : node.kernel, node.parameters, node.extra}, 0,
             call.arguments[1]);
}

void log_operands(const Call& call, GpuOperation operation, size_t stream_index,
                  std::initializer_list<GpuPointer> operands) {
  for (const GpuPointer& operand : operands) note_stack_word(operand.address);
  // A copy without a stream argument may wait for the device, and the program may rely on that.
  const bool is_blocking = stream_index == kDefaultStream && operation == GpuOperation::kCopy;
  call.log({.type = GpuRecordType::kSubmit,
            .flags = is_blocking ? GpuRecord::kBlocking : GpuRecord::kNoFlags,
            .operation = operation,
            .stream = get_stream(call, stream_index),
            .call_site = call.capture_call_site()},
           operands);
}

// The index of an operand that is a CUDA array, which is not tracked.
constexpr size_t kArray = Call::kMaxArgumentCount;

template <size_t kStream, size_t kDestination, protocol::PointerSource kDestinationKind, size_t kSource,
          protocol::PointerSource kSourceKind>
void log_copy(const Call& call) {
  const auto get_operand = [&](size_t index) { return index == kArray ? 0 : call.arguments[index]; };
  log_operands(call, GpuOperation::kCopy, kStream,
               {{get_operand(kDestination), 0, kDestinationKind}, {get_operand(kSource), 1, kSourceKind}});
}

template <size_t kStream, size_t kDestinationOffset, size_t kSourceOffset>
void log_strided_copy(const Call& call) {
  // The same three fields describe each side in CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
  struct Side {
    // NOLINTNEXTLINE(performance-enum-size): the driver's CUmemorytype has 4 bytes
    enum : uint32_t { kHostMemory = 1, kDeviceMemory, kArrayMemory, kUnifiedMemory } type;
    Word host_address;
    Word device_address;
  };
  const auto get_operand = [&](size_t offset, protocol::PointerSource host_kind) -> GpuPointer {
    const Side& side = *reinterpret_cast<const Side*>(call.arguments[0] + offset);
    if (side.type == Side::kArrayMemory) return {};
    return {.address = side.type == Side::kHostMemory ? side.host_address : side.device_address,
            .source = side.type == Side::kDeviceMemory ? kOperand : host_kind};
  };
  log_operands(call, GpuOperation::kCopy, kStream,
               {get_operand(kDestinationOffset, kHostDestination), get_operand(kSourceOffset, kHostSource)});
}

template <size_t kStream>
void log_memset(const Call& call) {
  log_operands(call, GpuOperation::kMemset, kStream, {{call.arguments[0], 0, kOperand}});
}

constexpr auto kWorkInterceptors = std::to_array<Interceptor>({
    {"cuLaunchKernel", after_success<log_launch<true>>},
    {"cuLaunchCooperativeKernel", after_success<log_launch<false>>},
    {"cuLaunchKernelEx", after_success<log_configured_launch>},
    {"cuGraphAddKernelNode", after_success<log_kernel_node>},
    {"cuMemcpy", after_success<log_copy<kDefaultStream, 0, kHostDestination, 1, kHostSource>>},
    {"cuMemcpyAsync", after_success<log_copy<3, 0, kHostDestination, 1, kHostSource>>},
    {"cuMemcpyHtoD", after_success<log_copy<kDefaultStream, 0, kOperand, 1, kHostSource>>},
    {"cuMemcpyHtoDAsync", after_success<log_copy<3, 0, kOperand, 1, kHostSource>>},
    {"cuMemcpyDtoH", after_success<log_copy<kDefaultStream, 0, kHostDestination, 1, kOperand>>},
    {"cuMemcpyDtoHAsync", after_success<log_copy<3, 0, kHostDestination, 1, kOperand>>},
    {"cuMemcpyDtoD", after_success<log_copy<kDefaultStream, 0, kOperand, 1, kOperand>>},
    {"cuMemcpyDtoDAsync", after_success<log_copy<3, 0, kOperand, 1, kOperand>>},
    {"cuMemcpyPeer", after_success<log_copy<kDefaultStream, 0, kOperand, 2, kOperand>>},
    {"cuMemcpyPeerAsync", after_success<log_copy<5, 0, kOperand, 2, kOperand>>},
    {"cuMemcpyHtoA", after_success<log_copy<kDefaultStream, kArray, kOperand, 2, kHostSource>>},
    {"cuMemcpyHtoAAsync", after_success<log_copy<4, kArray, kOperand, 2, kHostSource>>},
    {"cuMemcpyAtoH", after_success<log_copy<kDefaultStream, 0, kHostDestination, kArray, kOperand>>},
    {"cuMemcpyAtoHAsync", after_success<log_copy<4, 0, kHostDestination, kArray, kOperand>>},
    {"cuMemcpy2D", after_success<log_strided_copy<kDefaultStream, 72, 16>>},
    {"cuMemcpy2DUnaligned", after_success<log_strided_copy<kDefaultStream, 72, 16>>},
    {"cuMemcpy2DAsync", after_success<log_strided_copy<1, 72, 16>>},
    {"cuMemcpy3D", after_success<log_strided_copy<kDefaultStream, 120, 32>>},
    {"cuMemcpy3DAsync", after_success<log_strided_copy<1, 120, 32>>},
    {"cuMemcpy3DPeer", after_success<log_strided_copy<kDefaultStream, 120, 32>>},
    {"cuMemcpy3DPeerAsync", after_success<log_strided_copy<1, 120, 32>>},
    {"cuMemsetD8", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD16", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD32", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD2D8", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD2D16", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD2D32", after_success<log_memset<kDefaultStream>>},
    {"cuMemsetD8Async", after_success<log_memset<3>>},
    {"cuMemsetD16Async", after_success<log_memset<3>>},
    {"cuMemsetD32Async", after_success<log_memset<3>>},
    {"cuMemsetD2D8Async", after_success<log_memset<5>>},
    {"cuMemsetD2D16Async", after_success<log_memset<5>>},
    {"cuMemsetD2D32Async", after_success<log_memset<5>>},
    {"cuMemcpyBatchAsync", after_success<log_unmodeled_ordering>},
    {"cuMemcpy3DBatchAsync", after_success<log_unmodeled_ordering>},
    {"cuLaunchCooperativeKernelMultiDevice", after_success<log_unmodeled_ordering>},
});

}  // namespace

std::span<const Interceptor> get_work_interceptors() { return kWorkInterceptors; }

}  // namespace whofreed::agent::gpu::cuda
