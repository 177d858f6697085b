// Reads the CPython state of native threads: thread states, the GIL and the collector.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtimes/cpython/structs.h"
#include "target/heap_reader.h"
#include "target/thread_sample.h"

namespace whofreed::target {

class PythonThreads {
 public:
  PythonThreads(const HeapReader& heap, std::span<const ThreadSample> threads);

  [[nodiscard]] bool has_interpreter() const { return layout_ != nullptr; }
  [[nodiscard]] const HeapReader& get_heap() const { return heap_; }
  [[nodiscard]] size_t get_thread_count() const { return threads_.size(); }
  // Returns the address of the PyThreadState of `threads[thread_index]`, or 0.
  [[nodiscard]] uint64_t get_thread_state(size_t thread_index) const {
    return thread_states_.at(thread_index);
  }
  // Returns the value of threading.get_ident() in the thread, or 0 if its thread pointer is unknown.
  [[nodiscard]] uint64_t get_python_thread_id(size_t thread_index) const;
  // Returns the innermost words of the thread's native stack.
  [[nodiscard]] std::vector<uint64_t> read_stack_words(size_t thread_index) const;

  [[nodiscard]] std::optional<size_t> find_gil_owner() const;
  // Returns nullopt if the flag cannot be located, as in CPython 3.6.
  [[nodiscard]] std::optional<bool> is_collecting() const;
  // Returns whether the thread is in Condition.wait, where it waits for a notification or has released the
  // condition's lock.
  [[nodiscard]] bool is_in_condition_wait(size_t thread_index) const;

 private:
  [[nodiscard]] uint64_t find_thread_state(size_t thread_index) const;
  [[nodiscard]] bool owns_gil(size_t thread_index) const;

  const HeapReader& heap_;
  const Memory& memory_;
  const cpython::Layout* layout_;
  std::span<const ThreadSample> threads_;
  std::vector<uint64_t> thread_states_;
};

}  // namespace whofreed::target
