#include "diagnose/waits/python_lock_decoder.h"

#include "protocol/lock_owners.h"
#include "runtimes/cpython/supervisor/python_locks.h"

namespace whofreed::diagnose {

Wait decode_python_lock_wait(const WaitContext& context, size_t thread_index, uint64_t semaphore_address) {
  const target::PythonThreads& python_threads = context.python_threads;
  if (python_threads.is_in_condition_wait(thread_index)) return {{WaitType::kNotification}};
  const target::PythonLocks python_locks(python_threads);
  const auto lock = python_locks.find_lock_by_semaphore(thread_index, semaphore_address);
  if (lock && lock->is_queue) return {{WaitType::kQueue}};
  if (const auto joined_thread = python_locks.find_joined_thread(semaphore_address, lock))
    return {.reason = {WaitType::kJoin}, .owners = {*joined_thread}};
  Wait wait{{lock && lock->is_reentrant ? WaitType::kPythonRlock : WaitType::kPythonLock}};
  if (lock) wait.owners = python_locks.find_owners(*lock);
  // A thread that waits on a Condition has released the lock, although it is still inside the `with` block.
  if (lock && !lock->is_reentrant)
    std::erase_if(wait.owners, [&](size_t owner) { return python_threads.is_in_condition_wait(owner); });
  if (wait.owners.size() == 1 && lock->is_reentrant) return wait;
  const pid_t last_acquirer =
      context.get_memory().read<protocol::SemaphoreOwnerRecord>(semaphore_address).get_last_acquirer();
  const std::vector<size_t> last_acquirers = context.find_threads_by_id(last_acquirer);
  if (wait.owners.size() == 1 && (last_acquirers.empty() || last_acquirers == wait.owners)) {
    // Any thread may release a threading.Lock. But if both the owner and the waiter use a `with` block, each
    // releases it once, and a further release makes one of them raise RuntimeError.
    wait.is_releasable_by_any_thread = !python_locks.is_entering_with_block(thread_index);
    return wait;
  }
  wait.owners = last_acquirers;
  // The waiter may acquire an extension's lock twice, on behalf of the thread that will release it.
  if (!lock && (last_acquirer == 0 || wait.owners == std::vector{thread_index}))
    return {.reason = {WaitType::kOtherLock}, .is_releasable_by_any_thread = true};
  wait.is_releasable_by_any_thread = true;
  wait.is_owner_confirmed = false;
  wait.is_orphaned = last_acquirer != 0 && wait.owners.empty();
  return wait;
}

}  // namespace whofreed::diagnose
