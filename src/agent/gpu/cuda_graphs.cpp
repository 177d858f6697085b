// Logs the capture, instantiation, update and launch of CUDA graphs.
#include "agent/gpu/cuda_driver.h"

namespace whofreed::agent::gpu::cuda {
namespace {

using enum GpuRecordType;

void log_capture_start(const Call& call) {
  ++driver.capture_count;
  call.log({.type = kBeginCapture, .stream = get_stream(call, 0)});
}

// An invalidated capture ends with an error.
Word end_capture(const Call& call) {
  const Word status = call.forward();
  if (driver.capture_count > 0) --driver.capture_count;
  call.log({.type = kEndCapture,
            .stream = get_stream(call, 0),
            .graph = is_success(status) && call.arguments[1] != 0 ? call.dereference(1) : 0});
  return status;
}

void log_copy(const Call& call) {
  call.log({.type = kCopyGraph, .handle = call.arguments[1], .graph = call.dereference(0)});
}

void log_update(const Call& call) {
  call.log({.type = kCopyGraph, .handle = call.arguments[1], .graph = call.arguments[0]});
}

void log_launch(const Call& call) {
  call.log({.type = kLaunchGraph,
            .stream = get_stream(call, 1),
            .graph = call.arguments[0],
            .call_site = call.capture_call_site()});
}

template <GpuRecordType kType, size_t kIndex = 0>
void log_graph(const Call& call) {
  call.log({.type = kType, .graph = call.arguments[kIndex]});
}

// A node's handle does not tell which graph it belongs to.
void log_node_edit(const Call& call) { call.log({.type = kEditGraph}); }

constexpr auto kGraphInterceptors = std::to_array<Interceptor>({
    {"cuStreamBeginCapture", after_success<log_capture_start>},
    {"cuStreamBeginCaptureToGraph", after_success<log_capture_start>},
    {"cuStreamEndCapture", end_capture},
    {"cuGraphClone", after_success<log_copy>},
    {"cuGraphInstantiate", after_success<log_copy>},
    {"cuGraphInstantiateWithFlags", after_success<log_copy>},
    {"cuGraphInstantiateWithParams", after_success<log_copy>},
    {"cuGraphExecUpdate", after_success<log_update>},
    {"cuGraphLaunch", after_success<log_launch>},
    {"cuGraphDestroy", before_call<log_graph<kDestroyGraph>>},
    {"cuGraphExecDestroy", before_call<log_graph<kDestroyGraph>>},
    {"cuGraphAddNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddChildGraphNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddHostNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddEventRecordNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddEventWaitNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddBatchMemOpNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddExternalSemaphoresSignalNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphAddExternalSemaphoresWaitNode", after_success<log_graph<kUnmodeledOrdering, 1>>},
    {"cuGraphExecKernelNodeSetParams", after_success<log_graph<kEditGraph>>},
    {"cuGraphExecMemcpyNodeSetParams", after_success<log_graph<kEditGraph>>},
    {"cuGraphExecMemsetNodeSetParams", after_success<log_graph<kEditGraph>>},
    {"cuGraphExecNodeSetParams", after_success<log_graph<kEditGraph>>},
    {"cuGraphNodeSetEnabled", after_success<log_graph<kEditGraph>>},
    {"cuGraphKernelNodeSetParams", after_success<log_node_edit>},
    {"cuGraphMemcpyNodeSetParams", after_success<log_node_edit>},
    {"cuGraphMemsetNodeSetParams", after_success<log_node_edit>},
    {"cuGraphNodeSetParams", after_success<log_node_edit>},
    {"cuGraphDestroyNode", after_success<log_node_edit>},
});

}  // namespace

std::span<const Interceptor> get_graph_interceptors() { return kGraphInterceptors; }

}  // namespace whofreed::agent::gpu::cuda
