// What the interceptors of the CUDA driver API share: the functions that the agent calls itself, and streams.
#pragma once

#include <atomic>

#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu::cuda {

// Each function is null if the driver lacks it, and returns 0 on success.
struct Driver {
  using GetParameterInfo = int (*)(Word kernel, size_t index, size_t* offset, size_t* size);
  using GetName = int (*)(const char** name, Word kernel);

  int (*get_current_context)(Word* context);
  int (*get_capture_status)(Word stream, int* status);
  int (*get_address_range)(Word* start, size_t* size, Word address);
  int (*get_memory_info)(size_t* free_bytes, size_t* total_bytes);
  // A launch takes a CUfunction or a CUkernel, and each has its own queries.
  std::array<GetParameterInfo, 2> get_parameter_info;
  std::array<GetName, 2> get_name;

  std::atomic<uint32_t> module_generation;  // changes when kernel handles may be reused
  // The number of stream captures and of scopes that route allocations to a graph's private pool.
  std::atomic<int> capture_count;
  std::atomic<int> private_pool_count;
};
inline constinit Driver driver{};

inline constexpr Word kPerThreadStream = 2;  // CU_STREAM_PER_THREAD; 1 is CU_STREAM_LEGACY
// The index of the stream argument of a function that has none, and uses the default stream.
inline constexpr size_t kDefaultStream = Call::kMaxArgumentCount;

inline Word get_current_context() {
  Word context = 0;
  if (driver.get_current_context != nullptr) driver.get_current_context(&context);
  return context;
}

// Returns the log's name for the stream `handle`, in which the default streams of each context differ.
inline Word resolve_stream(const Call& call, Word handle) {
  if (handle > kPerThreadStream) return handle;
  if (handle == kPerThreadStream || (handle == 0 && call.binding.has_per_thread_default_stream))
    return make_thread_stream(get_current_context() | protocol::kPerThreadStreamTag);
  return get_current_context() | protocol::kLegacyStreamTag;
}

inline Word get_stream(const Call& call, size_t index) {
  return resolve_stream(call, index == kDefaultStream ? 0 : call.arguments[index]);
}

// The interceptors of each part of the API, by name without suffixes.
std::span<const Interceptor> get_memory_interceptors();
std::span<const Interceptor> get_work_interceptors();
std::span<const Interceptor> get_ordering_interceptors();
std::span<const Interceptor> get_graph_interceptors();

}  // namespace whofreed::agent::gpu::cuda
