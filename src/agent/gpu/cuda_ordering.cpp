// Logs CUDA's streams, events and synchronization.
#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/host_callback.h"

namespace whofreed::agent::gpu::cuda {
namespace {

using enum GpuRecordType;

// Flags of cuda.h.
constexpr uint32_t kNonBlockingStream = 1;
constexpr uint32_t kInterprocessEvent = 4;
constexpr uint32_t kExternalEventNode = 1;

void log_stream_creation(const Call& call) {
  call.log(
      {.type = kCreateStream,
       .flags = (call.get_uint32(1) & kNonBlockingStream) == 0 ? GpuRecord::kBlocking : GpuRecord::kNoFlags,
       .stream = call.dereference(0),
       .handle = get_current_context()});
}

template <GpuRecordType kType, size_t kIndex = 0>
void log_stream(const Call& call) {
  call.log({.type = kType, .stream = get_stream(call, kIndex)});
}

// Another process may record an interprocess event, so it stays unknown.
void log_event_creation(const Call& call) {
  if ((call.get_uint32(1) & kInterprocessEvent) == 0)
    call.log({.type = kCreateEvent, .handle = call.dereference(0)});
}

template <bool kHasFlags>
void log_event_record(const Call& call) {
  const bool is_external = kHasFlags && (call.get_uint32(2) & kExternalEventNode) != 0;
  call.log({.type = is_external ? kUnmodeledOrdering : kRecordEvent,
            .stream = get_stream(call, 1),
            .handle = call.arguments[0]});
}

void log_event_wait(const Call& call) {
  if ((call.get_uint32(2) & kExternalEventNode) != 0) {
    log_stream<kUnmodeledOrdering>(call);
  } else {
    call.log({.type = kWaitEvent, .stream = get_stream(call, 0), .handle = call.arguments[1]});
  }
}

void log_elapsed_time(const Call& call) {
  log_handle<kEventComplete, 1>(call);
  log_handle<kEventComplete, 2>(call);
}

template <bool kHasContext>
void log_context_synchronization(const Call& call) {
  const Word context = kHasContext ? call.arguments[0] : 0;
  call.log({.type = kContextComplete, .handle = context != 0 ? context : get_current_context()});
}

// A captured callback runs at each replay, so nothing could own the memory of a wrapper.
template <size_t kDataPosition>
Word add_callback(const Call& call) {
  const bool is_per_thread = call.arguments[0] == 0 && call.binding.has_per_thread_default_stream;
  int capture_status = 0;
  if (driver.get_capture_status == nullptr ||
      driver.get_capture_status(is_per_thread ? kPerThreadStream : call.arguments[0], &capture_status) != 0 ||
      capture_status != 0) {
    return before_call<log_stream<kUnmodeledOrdering>>(call);
  }
  return forward_with_callback(call, {.callback_index = 1, .data_position = kDataPosition},
                               get_stream(call, 0));
}

constexpr auto kOrderingInterceptors = std::to_array<Interceptor>({
    {"cuStreamCreate", after_success<log_stream_creation>},
    {"cuStreamCreateWithPriority", after_success<log_stream_creation>},
    {"cuStreamDestroy", before_call<log_stream<kDestroyStream>>},
    {"cuStreamSynchronize", after_success<log_stream<kStreamComplete>>},
    {"cuStreamQuery", after_success<log_stream<kStreamComplete>>},
    {"cuStreamWaitEvent", after_success<log_event_wait>},
    {"cuEventCreate", after_success<log_event_creation>},
    {"cuEventDestroy", before_call<log_handle<kReleaseEvent>>},
    {"cuEventRecord", after_success<log_event_record<false>>},
    {"cuEventRecordWithFlags", after_success<log_event_record<true>>},
    {"cuEventSynchronize", after_success<log_handle<kEventComplete>>},
    {"cuEventQuery", after_success<log_handle<kEventComplete>>},
    {"cuEventElapsedTime", after_success<log_elapsed_time>},
    {"cuCtxSynchronize", after_success<log_context_synchronization<false>>},
    {"cuCtxSynchronize_v2", after_success<log_context_synchronization<true>>},
    {"cuLaunchHostFunc", add_callback<0>},
    {"cuStreamAddCallback", add_callback<2>},
    {"cuCtxRecordEvent", before_call<log_unmodeled_ordering>},
    {"cuCtxWaitEvent", before_call<log_unmodeled_ordering>},
    {"cuGreenCtxRecordEvent", before_call<log_unmodeled_ordering>},
    {"cuGreenCtxWaitEvent", before_call<log_unmodeled_ordering>},
    {"cuStreamWaitValue32", before_call<log_stream<kUnmodeledOrdering>>},
    {"cuStreamWaitValue64", before_call<log_stream<kUnmodeledOrdering>>},
    {"cuStreamWriteValue32", before_call<log_stream<kUnmodeledOrdering>>},
    {"cuStreamWriteValue64", before_call<log_stream<kUnmodeledOrdering>>},
    {"cuStreamBatchMemOp", before_call<log_stream<kUnmodeledOrdering>>},
    {"cuSignalExternalSemaphoresAsync", before_call<log_stream<kUnmodeledOrdering, 3>>},
    {"cuWaitExternalSemaphoresAsync", before_call<log_stream<kUnmodeledOrdering, 3>>},
    {"cuGraphicsUnmapResources", before_call<log_stream<kUnmodeledOrdering, 2>>},
});

}  // namespace

std::span<const Interceptor> get_ordering_interceptors() { return kOrderingInterceptors; }

}  // namespace whofreed::agent::gpu::cuda
