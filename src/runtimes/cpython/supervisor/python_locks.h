// Identifies the Python lock, queue or thread for which a thread is blocked on a semaphore.
#pragma once

#include <optional>
#include <vector>

#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/supervisor/python_threads.h"

namespace whofreed::target {

class PythonLocks {
 public:
  struct Lock {
    uint64_t object = 0;
    bool is_reentrant = false;
    bool is_queue = false;  // a SimpleQueue, whose readers block on a lock while it is empty
  };

  // Requires `threads.has_interpreter()`.
  explicit PythonLocks(const PythonThreads& threads)
      : threads_(threads),
        heap_(threads.get_heap()),
        memory_(heap_.get_memory()),
        layout_(*heap_.get_python_layout()) {}

  // Returns the threading.Lock or RLock that uses `semaphore`, on which the thread is blocked.
  [[nodiscard]] std::optional<Lock> find_lock_by_semaphore(size_t thread_index, uint64_t semaphore) const;
  // Returns the indices of the threads that own `lock`: the recorded owner of an RLock, or else the threads
  // that are inside a `with` block on it.
  [[nodiscard]] std::vector<size_t> find_owners(const Lock& lock) const;
  // Returns whether the thread's innermost frame is calling __enter__ for a `with` statement.
  [[nodiscard]] bool is_entering_with_block(size_t thread_index) const;
  // Returns the index of the thread whose exit will release `semaphore`.
  [[nodiscard]] std::optional<size_t> find_joined_thread(uint64_t semaphore,
                                                         const std::optional<Lock>& lock) const;

 private:
  [[nodiscard]] uint64_t read_word(uint64_t address) const { return memory_.read<uint64_t>(address); }
  [[nodiscard]] std::optional<Lock> read_lock(uint64_t object) const;
  [[nodiscard]] std::vector<uint64_t> read_block_stack_values(const cpython::RawFrame& frame) const;
  [[nodiscard]] bool is_in_with_block(uint64_t thread_state, const Lock& lock) const;

  const PythonThreads& threads_;
  const HeapReader& heap_;
  const Memory& memory_;
  const cpython::Layout& layout_;
};

}  // namespace whofreed::target
