#include "agent/thread/thread_state.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <cerrno>

#include "agent/base/lock.h"
#include "agent/base/queue.h"
#include "agent/base/region.h"
#include "agent/thread/per_thread.h"
#include "agent/thread/signal_mask.h"
#include "agent/thread/signal_stack.h"

namespace whofreed::agent::inline thread {

constinit thread_local ThreadState* current_thread_state = nullptr;
constinit std::atomic<bool> is_multithreaded = false;

namespace {

using arch::invoke_system_call;

// Modified under LockId::kThreads.
struct ThreadTable {
  Region region;
  size_t state_bytes = 0;  // of a ThreadState and its parts
  std::atomic<size_t> state_count = 0;
  uint16_t last_thread_number = 0;
  IntrusiveQueue<ThreadState> exited_states;
  pthread_key_t exit_key = 0;
  protocol::AllocationCounts taken_counts;  // accessed atomically, without the lock
};
constinit ThreadTable thread_table;

// Returns the size of a ThreadState with all of its parts.
size_t assign_part_offsets() {
  size_t end_offset = sizeof(ThreadState);
  for (ThreadStatePart* part : get_thread_state_parts()) {
    part->offset = round_up(end_offset, ThreadStatePart::kAlignment);
    end_offset = part->offset + part->bytes;
  }
  return round_up(end_offset, kPageSize);
}

// A thread still frees memory after its last TLS destructor, so its state is reused only after tgkill
// confirms that the thread has terminated.
ThreadState* reuse_exited_state() {
  constexpr size_t kMaxAttempts = 4;
  for (size_t remaining_attempts = std::min(kMaxAttempts, thread_table.exited_states.size());
       remaining_attempts > 0; --remaining_attempts) {
    ThreadState* candidate = thread_table.exited_states.pop();
    if (candidate->thread_id == 0 ||
        invoke_system_call(SYS_tgkill, process.pid, candidate->thread_id, 0) == -ESRCH)
      return candidate;
    thread_table.exited_states.push(*candidate);
  }
  return nullptr;
}

void on_thread_exit(void* state_pointer) {
  auto& thread = *static_cast<ThreadState*>(state_pointer);
  record_thread_name(thread);
  release_thread_state(thread);
}

void record_thread_id(ThreadState& thread) {
  thread.thread_id = static_cast<pid_t>(invoke_system_call(SYS_gettid));
  get_process_state().threads[thread.number] = {.id = thread.thread_id, .name = {}};
}

}  // namespace

ThreadState* allocate_thread_state() {
  if (!initialize_agent()) return nullptr;
  const Lock lock(LockId::kThreads);
  if (thread_table.state_bytes == 0) {
    thread_table.state_bytes = assign_part_offsets();
    pthread_key_create(&thread_table.exit_key, on_thread_exit);
  }
  ThreadState* thread = reuse_exited_state();
  if (thread == nullptr) {
    if (!thread_table.region.ensure_mapped(process.address_map.get_thread_states_address(),
                                           (thread_table.state_count + 1) * thread_table.state_bytes,
                                           64 * protocol::kGiB))
      return nullptr;
    thread = &get_thread_state(thread_table.state_count++);
  }
  // Thread numbers wrap around to 2, because 1 is the main thread.
  thread_table.last_thread_number =
      thread_table.last_thread_number == UINT16_MAX ? 2 : thread_table.last_thread_number + 1;
  *thread = {.number = thread_table.last_thread_number, .allocation_counts = thread->allocation_counts};
  process.state_header->thread_count =
      std::max<uint64_t>(process.state_header->thread_count, thread_table.last_thread_number + 1);
  return thread;
}

void install_thread_state(ThreadState& thread, uint64_t inherited_signal_mask) {
  current_thread_state = &thread;
  record_thread_id(thread);
  start_mask_emulation(inherited_signal_mask);
  stack_t current_stack{};
  invoke_system_call(SYS_sigaltstack, nullptr, &current_stack);
  if ((current_stack.ss_flags & SS_DISABLE) != 0) install_agent_signal_stack(thread);
  pthread_setspecific(thread_table.exit_key, &thread);
}

void release_thread_state(ThreadState& thread) {
  for (const ThreadStatePart* part : get_thread_state_parts())
    part->on_thread_exit(reinterpret_cast<char*>(&thread) + part->offset);
  const Lock lock(LockId::kThreads);
  thread_table.exited_states.push(thread);
}

ThreadState* attach_current_thread() {
  // initialize_agent may allocate, which attaches this thread recursively.
  if (!initialize_agent() || current_thread_state != nullptr) return current_thread_state;
  ThreadState* thread = allocate_thread_state();
  if (thread != nullptr) install_thread_state(*thread);
  return thread;
}

void update_thread_after_fork() {
  // The parent reports the allocations before the fork.
  take_allocation_counts();
  if (current_thread_state == nullptr) return;
  // Update only the thread ID: the forking thread keeps its read locks, and no other thread exists in the
  // child.
  get_process_state().threads[current_thread_state->number].id = current_thread_state->thread_id =
      process.pid;
}

void record_thread_name(const ThreadState& thread) {
  invoke_system_call(SYS_prctl, PR_GET_NAME, get_process_state().threads[thread.number].name.data());
}

protocol::AllocationCounts take_allocation_counts() {
  const auto take_count = [](uint64_t protocol::AllocationCounts::* count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < get_thread_state_count(); ++i)
      sum += std::atomic_ref(get_thread_state(i).allocation_counts.*count).load(std::memory_order_relaxed);
    // If two threads race, one difference may wrap around, but the differences still add up.
    return sum - std::atomic_ref(thread_table.taken_counts.*count).exchange(sum);
  };
  return {take_count(&protocol::AllocationCounts::total), take_count(&protocol::AllocationCounts::guarded)};
}

size_t get_thread_state_count() { return thread_table.state_count; }

ThreadState& get_thread_state(size_t index) {
  return *reinterpret_cast<ThreadState*>(process.address_map.get_thread_states_address() +
                                         (index * thread_table.state_bytes));
}

}  // namespace whofreed::agent::inline thread
