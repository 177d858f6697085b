// The agent's mutexes. They are stored in one array, so that the fork handlers can acquire all of them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace whofreed::agent::inline base {

// Listed in lock order: a thread that holds one lock may acquire only later ones.
enum class LockId : uint8_t {
  kPools,
  kDeferredReleases,
  kThreads,
  kModules,
  kImports,
  kGpu,
  kStackDepot,
  kLargeAllocator,
  kGuardedPool,
  kSpans,
  kFirstSpanQueue,  // one lock per size class, selected by `queue_index`
};

class Lock {
 public:
  static constexpr size_t kMaxQueueCount = 64;

  explicit Lock(LockId id, size_t queue_index = 0) : index_(std::to_underlying(id) + queue_index) {
    acquire(index_);
  }
  ~Lock() { release(index_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  // The calling thread may allocate between acquire_all and release_all. The calls nest.
  static void acquire_all();
  static void release_all();

  // True in a signal handler that interrupted one of the agent's critical sections.
  static bool is_any_held_by_current_thread();

  // Returns whether any thread holds `id`. For assertions.
  static bool is_held(LockId id);

 private:
  static void acquire(size_t index);
  static void release(size_t index);

  size_t index_;
};

}  // namespace whofreed::agent::inline base
