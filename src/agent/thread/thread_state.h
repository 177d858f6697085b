// Per-thread agent state. It is stored in a separate mapping, because glibc allocates thread-local storage
// from the thread's stack. The layers above add their own parts with PerThread.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "agent/base/process.h"
#include "protocol/messages.h"

namespace whofreed::agent::inline thread {

struct ThreadState {
  uint16_t number;  // index into ProcessState::threads
  pid_t thread_id;
  // Sent with the thread's next request, if that follows soon.
  protocol::AllocationFailure allocation_failure;
  int64_t allocation_failure_time_ns;
  // Written only by the owning thread. It includes the counts of the state's previous owners.
  protocol::AllocationCounts allocation_counts;
  ThreadState* next;
};

extern constinit thread_local ThreadState* current_thread_state;
extern constinit std::atomic<bool> is_multithreaded;

// Allocates the state for a thread that is about to start. Returns null if out of memory.
ThreadState* allocate_thread_state();
// `inherited_signal_mask` is the emulated signal mask of the creating thread.
void install_thread_state(ThreadState& thread, uint64_t inherited_signal_mask = 0);
void release_thread_state(ThreadState& thread);

// Creates the state for the main thread, or for a thread that bypassed the pthread_create interceptor.
ThreadState* attach_current_thread();
void update_thread_after_fork();

void record_thread_name(const ThreadState& thread);

// Returns the counts of all threads since the previous call.
protocol::AllocationCounts take_allocation_counts();

// The states have the indices [0, get_thread_state_count()). Some belong to terminated threads.
size_t get_thread_state_count();
ThreadState& get_thread_state(size_t index);

// Returns null if out of memory.
inline ThreadState* get_or_create_thread_state() {
  ThreadState* thread = current_thread_state;
  if (thread == nullptr) [[unlikely]] {
    thread = attach_current_thread();
  }
  return thread;
}

}  // namespace whofreed::agent::inline thread
