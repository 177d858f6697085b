#include "agent/gpu/opencl.h"

#include <atomic>

#include "agent/gpu/host_callback.h"
#include "agent/gpu/host_memory.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::gpu::opencl {
namespace {

using protocol::GpuPointer;
using enum GpuRecordType;

// Constants of CL/cl.h.
constexpr uint32_t kQueueProperties = 0x1093;
constexpr uint64_t kOutOfOrderExecution = 1;
constexpr uint32_t kCommandExecutionStatus = 0x11d3;
constexpr uint32_t kProfilingCommandEnd = 0x1283;
constexpr int32_t kComplete = 0;
constexpr uint64_t kUseHostPointer = 1 << 3;

using GetQueueInfo = int32_t (*)(Word queue, uint32_t name, size_t size, void* value, size_t* value_size);
constinit std::atomic<GetQueueInfo> get_queue_info = nullptr;

// The argument indices of a clEnqueue function; 0, the queue's, stands for none. The wait list and the
// resulting event follow `wait_count`.
struct Command {
  enum Kind : uint8_t { kOrdinary, kMap, kMarker, kBarrier };

  uint8_t wait_count = 0;
  uint8_t blocking = 0;
  std::array<uint8_t, 2> host_buffers{};
  Kind kind = kOrdinary;
  uint8_t event = wait_count == 0 ? 0 : wait_count + 2;
};

bool is_out_of_order(Word queue) {
  uint64_t properties = 0;
  const GetQueueInfo function = get_queue_info;
  return function != nullptr &&
         function(queue, kQueueProperties, sizeof properties, &properties, nullptr) == 0 &&
         (properties & kOutOfOrderExecution) != 0;
}

// A pseudo-stream that waits for each barrier of an out-of-order queue. Threads are numbered from 1.
Word get_barrier_stream(Word queue) { return queue | protocol::kCommandStreamTag; }

// `event` is a handle that no real event and no other thread has.
void log_stream_wait(const Call& call, Word waiter, Word source, Word event) {
  call.log({.type = kCreateEvent, .handle = event});
  call.log({.type = kRecordEvent, .stream = source, .handle = event});
  call.log({.type = kWaitEvent, .stream = waiter, .handle = event});
  call.log({.type = kReleaseEvent, .handle = event});
}

// A command of an out-of-order queue is a stream of its own, which starts after the latest barrier. The
// queue's stream waits for every command, and so stands for all of them.
Word begin_unordered_command(const Call& call, bool waits_for_queue) {
  const Word queue = call.arguments[0];
  const Word stream = make_thread_stream(queue | protocol::kCommandStreamTag);
  call.log({.type = kCreateStream, .stream = stream, .handle = queue});
  log_stream_wait(call, stream, waits_for_queue ? queue : get_barrier_stream(queue), stream);
  return stream;
}

void log_submission(const Call& call, const Command& command, Word stream) {
  const bool is_blocking = command.blocking != 0 && call.get_uint32(command.blocking) != 0;
  std::array<GpuPointer, 2> pointers;
  size_t pointer_count = 0;
  for (const uint8_t index : command.host_buffers) {
    if (index == 0 || is_blocking) continue;
    log_command_buffer(call, call.arguments[index]);
    pointers[pointer_count++] = {.address = call.arguments[index], .parameter_index = index};
  }
  call.log({.type = kSubmit,
            .flags = is_blocking ? GpuRecord::kBlocking : GpuRecord::kNoFlags,
            .operation = protocol::GpuOperation::kCommand,
            .stream = stream,
            .call_site = pointer_count == 0 ? protocol::CallSiteInfo() : call.capture_call_site()},
           std::span(pointers).first(pointer_count));
}

Word handle_command(const Call& call, const Command& command) {
  const Word result = call.forward();
  if (command.kind == Command::kMap ? result == 0 : !is_success(result)) return result;
  const Word queue = call.arguments[0];
  const uint32_t wait_count = command.wait_count == 0 ? 0 : call.get_uint32(command.wait_count);
  const bool is_unordered = is_out_of_order(queue);
  const Word stream = is_unordered
                          ? begin_unordered_command(call, command.kind >= Command::kMarker && wait_count == 0)
                          : queue;
  for (uint32_t index = 0; index < wait_count; ++index)
    call.log(
        {.type = kWaitEvent, .stream = stream, .handle = (&call.dereference(command.wait_count + 1))[index]});
  log_submission(call, command, stream);
  if (command.event != 0 && call.arguments[command.event] != 0) {
    call.log({.type = kCreateEvent, .handle = call.dereference(command.event)});
    call.log({.type = kRecordEvent, .stream = stream, .handle = call.dereference(command.event)});
  }
  if (!is_unordered) return result;
  log_stream_wait(call, queue, stream, stream);
  if (command.kind == Command::kBarrier) log_stream_wait(call, get_barrier_stream(queue), stream, stream);
  return result;
}

template <Command kCommand>
Word enqueue(const Call& call) {
  return handle_command(call, kCommand);
}

void log_finish(const Call& call) { call.log({.type = kStreamComplete, .stream = call.arguments[0]}); }

// A wait that reports a failed command has waited too.
Word wait_for_events(const Call& call) {
  constexpr int32_t kErrorInWaitList = -14;
  const Word status = call.forward();
  const auto error_code = static_cast<int32_t>(status);
  if (!is_success(status) && error_code != kErrorInWaitList) return status;
  for (const Word event : std::span(&call.dereference(1), call.get_uint32(0)))
    call.log({.type = kEventComplete, .handle = event});
  return status;
}

void log_event_status(const Call& call) {
  if (call.get_uint32(1) == kCommandExecutionStatus && call.arguments[3] != 0 &&
      call.dereference<int32_t>(3) <= kComplete) {
    log_handle<kEventComplete>(call);
  }
}

void log_profiling_query(const Call& call) {
  if (call.get_uint32(1) >= kProfilingCommandEnd) log_handle<kEventComplete>(call);
}

Word set_event_callback(const Call& call) {
  if (call.get_uint32(1) != kComplete) return call.forward();
  return forward_with_callback(call, {.callback_index = 2, .data_position = 2}, 0, call.arguments[0]);
}

// The callback proves that the commands on one memory object are complete, which the log does not identify.
Word set_destructor_callback(const Call& call) {
  return forward_with_callback(call, {.callback_index = 1, .data_position = 1}, 0);
}

// The host completes a user event, and the host's order is already part of the model.
Word create_user_event(const Call& call) {
  const Word event = call.forward();
  if (event != 0) call.log({.type = kCreateEvent, .handle = event});
  return event;
}

void check_memory_flags(const Call& call) {
  if ((call.arguments[1] & kUseHostPointer) != 0)
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kOpenClHostPointer);
}

constexpr auto kInterceptors = std::to_array<Interceptor>({
    {"clEnqueueReadBuffer", enqueue<{6, 2, {5}}>},
    {"clEnqueueWriteBuffer", enqueue<{6, 2, {5}}>},
    {"clEnqueueReadBufferRect", enqueue<{11, 2, {10}}>},
    {"clEnqueueWriteBufferRect", enqueue<{11, 2, {10}}>},
    {"clEnqueueReadImage", enqueue<{8, 2, {7}}>},
    {"clEnqueueWriteImage", enqueue<{8, 2, {7}}>},
    {"clEnqueueSVMMemcpy", enqueue<{5, 1, {2, 3}}>},
    {"clEnqueueSVMMap", enqueue<{5, 1}>},
    {"clEnqueueMapBuffer", enqueue<{6, 2, {}, Command::kMap}>},
    {"clEnqueueMapImage", enqueue<{8, 2, {}, Command::kMap}>},
    {"clEnqueueFillBuffer", enqueue<{6}>},
    {"clEnqueueCopyBuffer", enqueue<{6}>},
    {"clEnqueueCopyBufferRect", enqueue<{10}>},
    {"clEnqueueFillImage", enqueue<{5}>},
    {"clEnqueueCopyImage", enqueue<{6}>},
    {"clEnqueueCopyImageToBuffer", enqueue<{6}>},
    {"clEnqueueCopyBufferToImage", enqueue<{6}>},
    {"clEnqueueUnmapMemObject", enqueue<{3}>},
    {"clEnqueueMigrateMemObjects", enqueue<{4}>},
    {"clEnqueueNDRangeKernel", enqueue<{6}>},
    {"clEnqueueTask", enqueue<{2}>},
    {"clEnqueueSVMMemFill", enqueue<{5}>},
    {"clEnqueueSVMUnmap", enqueue<{2}>},
    {"clEnqueueSVMMigrateMem", enqueue<{5}>},
    {"clEnqueueAcquireGLObjects", enqueue<{3}>},
    {"clEnqueueReleaseGLObjects", enqueue<{3}>},
    {"clEnqueueMarkerWithWaitList", enqueue<{.wait_count = 1, .kind = Command::kMarker}>},
    {"clEnqueueBarrierWithWaitList", enqueue<{.wait_count = 1, .kind = Command::kBarrier}>},
    {"clEnqueueMarker", enqueue<{.kind = Command::kMarker, .event = 1}>},
    {"clEnqueueBarrier", enqueue<{.kind = Command::kBarrier}>},
    {"clEnqueueWaitForEvents", enqueue<{.wait_count = 1, .kind = Command::kBarrier, .event = 0}>},
    // These run the program's code, which may free what earlier commands used.
    {"clEnqueueNativeKernel", before_call<log_unmodeled_ordering>},
    {"clEnqueueSVMFree", before_call<log_unmodeled_ordering>},
    {"clSetMemObjectDestructorCallback", set_destructor_callback},
    {"clFinish", after_success<log_finish>},
    {"clWaitForEvents", wait_for_events},
    {"clGetEventInfo", after_success<log_event_status>},
    {"clGetEventProfilingInfo", after_success<log_profiling_query>},
    {"clSetEventCallback", set_event_callback},
    {"clCreateUserEvent", create_user_event},
    {"clRetainEvent", after_success<log_handle<kRetainEvent>>},
    {"clReleaseEvent", before_call<log_handle<kReleaseEvent>>},
    {"clCreateBuffer", before_call<check_memory_flags>},
    {"clCreateImage", before_call<check_memory_flags>},
});

}  // namespace

bool is_intercepted(std::string_view name) {
  return name.starts_with("cl") && find_interceptor(kInterceptors, name) != nullptr;
}

Word bind_function(const ElfImage& library, std::string_view name, Word target) {
  get_queue_info = library.find_symbol_address<GetQueueInfo>("clGetCommandQueueInfo");
  return bind_interceptor({find_interceptor(kInterceptors, name), target, protocol::GpuFramework::kOpenCl});
}

}  // namespace whofreed::agent::gpu::opencl
