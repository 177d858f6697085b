// The sampled threads of one process, as the decoders of their waits see them.
#pragma once

#include <span>
#include <vector>

#include "runtimes/cpython/supervisor/python_threads.h"
#include "target/process.h"
#include "target/thread_table.h"

namespace whofreed::diagnose {

struct WaitContext {
  target::Process& process;
  target::ThreadTable& thread_table;
  std::span<const target::ThreadSample> threads;
  const target::PythonThreads& python_threads;

  [[nodiscard]] const target::Memory& get_memory() const { return process.get_heap().get_memory(); }

  // Both return indices into `threads`.
  template <class Predicate>
  [[nodiscard]] std::vector<size_t> find_threads_if(Predicate predicate) const {
    std::vector<size_t> matching_threads;
    for (size_t i = 0; i < threads.size(); ++i) {
      if (predicate(threads[i])) matching_threads.push_back(i);
    }
    return matching_threads;
  }

  // `recorded_id` was read from the target's memory, so it belongs to the target's PID namespace.
  [[nodiscard]] std::vector<size_t> find_threads_by_id(int64_t recorded_id) const {
    return find_threads_if(
        [&](const target::ThreadSample& thread) { return thread.get_namespace_id() == recorded_id; });
  }
};

}  // namespace whofreed::diagnose
