// Runs a handler in place of a function of a GPU driver or framework.
//
// Every intercepted function takes only integers and pointers, so one stub signature forwards them all.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "arch/caller.h"
#include "protocol/gpu_records.h"
#include "protocol/process_state.h"

namespace whofreed::agent::gpu {

using Word = uintptr_t;
using protocol::GpuRecord;
using protocol::GpuRecordType;

struct Call;

struct Interceptor {
  std::string_view name;
  Word (*handler)(const Call& call);  // calls Call::forward, and returns its result
};

// One address of an intercepted function. A driver has several for each name.
struct Binding {
  const Interceptor* interceptor;
  Word target;
  protocol::GpuFramework framework;
  bool has_per_thread_default_stream = false;
  protocol::DepotId function_name = 0;  // set by bind_interceptor
};

struct Call {
  static constexpr size_t kMaxArgumentCount = 14;

  const Binding& binding;
  arch::Caller caller;
  // The upper half of a 32-bit argument and the arguments past the function's last are unspecified.
  std::array<Word, kMaxArgumentCount> arguments;

  [[nodiscard]] Word forward() const;

  [[nodiscard]] uint32_t get_uint32(size_t index) const { return static_cast<uint32_t>(arguments[index]); }
  // Reads through a pointer argument, after the function has accepted it.
  template <class Value = Word>
  [[nodiscard]] Value& dereference(size_t index) const {
    return *reinterpret_cast<Value*>(arguments[index]);
  }

  // Appends `record` to the log with this call's function name and framework.
  void log(GpuRecord record, std::span<const protocol::GpuPointer> pointers = {}) const;
  [[nodiscard]] protocol::CallSiteInfo capture_call_site() const;
};

// CUDA and OpenCL both return a 32-bit 0 on success.
constexpr bool is_success(Word status) { return static_cast<uint32_t>(status) == 0; }

// Forwards `call`, and then runs `on_success` if it succeeded.
template <auto on_success>
Word after_success(const Call& call) {
  const Word status = call.forward();
  if (is_success(status)) on_success(call);
  return status;
}

// Runs `callback` before `call`. For a call that releases a handle, which another thread may then receive.
template <auto callback>
Word before_call(const Call& call) {
  callback(call);
  return call.forward();
}

template <GpuRecordType kType, size_t kIndex = 0>
void log_handle(const Call& call) {
  call.log({.type = kType, .handle = call.arguments[kIndex]});
}

// For a call whose effect on the order of work is not modeled. All earlier work then counts as complete.
inline void log_unmodeled_ordering(const Call& call) {
  call.log({.type = GpuRecordType::kUnmodeledOrdering});
}

// Returns the calling thread's own instance of the pseudo-stream `stream`.
Word make_thread_stream(Word stream);

// Returns the address of a stub that runs the interceptor of `binding`, or its target if no stub is left.
Word bind_interceptor(Binding binding);
bool is_interceptor_stub(Word address);

// Returns null if `interceptors` has none with `name`.
const Interceptor* find_interceptor(std::span<const Interceptor> interceptors, std::string_view name);

}  // namespace whofreed::agent::gpu
