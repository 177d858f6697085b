// Stops the threads of a process with ptrace while their registers and stacks are read.
#pragma once

#include <semaphore>
#include <thread>
#include <vector>

#include "target/thread_sample.h"

namespace whofreed::target {

// If whofreed terminates before the destructor runs, the kernel detaches and resumes the threads.
class ThreadStop {
 public:
  // Fills in all registers of each element of `threads` that could be stopped.
  explicit ThreadStop(std::vector<ThreadSample>& threads);
  ~ThreadStop();
  ThreadStop(const ThreadStop&) = delete;
  ThreadStop& operator=(const ThreadStop&) = delete;

  // Returns the errno of a failed attach, or 0 if there was none.
  [[nodiscard]] int get_error() const { return error_; }

 private:
  int error_ = 0;
  std::binary_semaphore stop_completed_{0};
  std::binary_semaphore resume_requested_{0};
  // PTRACE_DETACH fails unless the tracee is stopped, so a tracee that misses the deadline would stop later
  // and never resume. The kernel detaches it when its tracer exits, so the tracer is a thread of its own.
  std::jthread tracer_thread_;
};

}  // namespace whofreed::target
