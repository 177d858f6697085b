// A layer's own part of each thread's state. Use it for state that is too large for thread_local, or that
// another thread accesses:
//
//   constinit PerThread<Cache> caches;
//   WHOFREED_REGISTER_PER_THREAD(caches);
#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/base/registry.h"
#include "agent/thread/thread_state.h"

namespace whofreed::agent::inline thread {

struct ThreadStatePart {
  static constexpr size_t kAlignment = 64;

  size_t bytes;
  void (*on_thread_exit)(void* state);
  size_t offset = 0;  // from the ThreadState; assigned before the first one is allocated
};

WHOFREED_DECLARE_REGISTRY(thread_state_parts, ThreadStatePart)
#define WHOFREED_REGISTER_PER_THREAD(part) \
  WHOFREED_REGISTER(thread_state_parts, ::whofreed::agent::ThreadStatePart, part)

// A State starts as zero bytes, and no constructor runs. A new thread may inherit the State of a terminated
// one, which keeps caches warm. A State with fields that must not be inherited resets them in
// `on_thread_exit()`.
template <class State>
class PerThread : public ThreadStatePart {
 public:
  static_assert(alignof(State) <= kAlignment);

  constexpr PerThread() noexcept : ThreadStatePart(sizeof(State), notify_thread_exit) {}

  State& get_state(ThreadState& thread) const {
    return *reinterpret_cast<State*>(reinterpret_cast<uintptr_t>(&thread) + offset);
  }

 private:
  static void notify_thread_exit([[maybe_unused]] void* state) {
    if constexpr (requires(State instance) { instance.on_thread_exit(); })
      static_cast<State*>(state)->on_thread_exit();
  }
};

}  // namespace whofreed::agent::inline thread
