#include "diagnose/waits/lock_decoder.h"

#include <linux/futex.h>
#include <pthread.h>

#include <algorithm>

#include "arch/pthread_address.h"
#include "diagnose/waits/initializer_threads.h"
#include "diagnose/waits/python_lock_decoder.h"

namespace whofreed::diagnose {
namespace {

using target::ThreadSample;

constexpr uint32_t kContendedLockValue = 2;
constexpr uint32_t kGuardPendingWithWaiters = 0x10100;

// glibc's internal waits set FUTEX_CLOCK_REALTIME even when they have no timeout.
bool is_condition_variable(const WaitContext& context, const FutexWait& futex) {
  return std::ranges::any_of(context.threads, [&](const ThreadSample& thread) {
    return thread.system_call && thread.system_call->arguments[0] == futex.address &&
           (thread.system_call->arguments[1] & FUTEX_CLOCK_REALTIME) != 0;
  });
}

std::optional<Wait> decode_mutex_wait(const WaitContext& context, const FutexWait& futex) {
  constexpr int kMaxThreadId = 1 << 22;
  constexpr int kMutexKindLimit = 1 << 10;
  const auto mutex = context.get_memory().read<pthread_mutex_t>(futex.address).__data;
  const bool has_owner_id_in_lock_word =
      (mutex.__lock & FUTEX_WAITERS) != 0 && (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner;
  if (futex.expected_value != kContendedLockValue && !has_owner_id_in_lock_word) return std::nullopt;
  const auto stream_owner = context.get_memory().read<uint64_t>(futex.address + arch::kWordSize);
  if (auto owners = context.find_threads_if([&](const ThreadSample& thread) {
        return stream_owner != 0 && arch::get_pthread_address(thread.thread_pointer) == stream_owner;
      });
      !owners.empty())
    return Wait{.reason = {WaitType::kStdioLock}, .owners = owners};
  if (mutex.__owner <= 0 || mutex.__owner > kMaxThreadId || mutex.__nusers == 0 ||
      mutex.__nusers > context.threads.size() + 1 || mutex.__kind < 0 || mutex.__kind >= kMutexKindLimit ||
      (futex.command == FUTEX_WAIT_BITSET && !futex.has_timeout && !has_owner_id_in_lock_word)) {
    return std::nullopt;
  }
  Wait wait{.reason = {WaitType::kMutex}, .owners = context.find_threads_by_id(mutex.__owner)};
  wait.is_orphaned = wait.owners.empty();
  const target::Mapping* mapping = context.process.get_mappings().find_mapping(futex.address);
  if (mapping != nullptr && mapping->path.contains("/ld-linux")) wait.reason = {WaitType::kLoaderLock};
  return wait;
}

// Waiters block on the lock's third word (__wrphase_futex, which toggles between read and write phases) or
// on its fourth (__writers_futex, which serializes writers).
std::optional<Wait> decode_rwlock_wait(const WaitContext& context, const FutexWait& futex) {
  constexpr uint32_t kWriterFlags = 3;
  const uint64_t address = (futex.address & ~(arch::kWordSize - 1)) - arch::kWordSize;
  const auto lock = context.get_memory().read<pthread_rwlock_t>(address).__data;
  if ((futex.expected_value != 2 && futex.expected_value != 3) || (lock.__readers & kWriterFlags) == 0 ||
      lock.__wrphase_futex > 3 || lock.__writers_futex % 2 != 1 || lock.__writers_futex > 3 ||
      lock.__pad3 != 0 || lock.__pad4 != 0) {
    return std::nullopt;
  }
  Wait wait{.reason = {WaitType::kRwlockWriter}, .owners = context.find_threads_by_id(lock.__cur_writer)};
  wait.is_orphaned = lock.__cur_writer != 0 && wait.owners.empty();
  if (lock.__cur_writer != 0) return wait;
  wait.reason = {WaitType::kRwlockReaders};
  wait.owners = context.find_threads_if([&](const ThreadSample& thread) {
    return std::ranges::contains(context.thread_table.find_record(thread).read_locks, address);
  });
  return wait;
}

}  // namespace

Wait decode_lock_wait(const WaitContext& context, size_t thread_index, const FutexWait& futex) {
  const auto joined_threads = context.find_threads_if([&](const ThreadSample& other) {
    return other.id != context.threads[thread_index].id &&
           futex.address - arch::get_pthread_address(other.thread_pointer) < arch::kPthreadStructBytes;
  });
  if (!joined_threads.empty()) return {{WaitType::kJoin}, joined_threads};
  if (auto wait = decode_mutex_wait(context, futex)) return *wait;
  if (auto wait = decode_rwlock_wait(context, futex)) return *wait;
  if (futex.command == FUTEX_WAIT && futex.expected_value == kGuardPendingWithWaiters)
    return {{WaitType::kStaticInitializer},
            find_static_initializer_thread(context.process, context.threads, futex.address)};
  if (futex.command == FUTEX_WAIT && futex.expected_value % 4 == 1) {
    if (auto initializer_threads =
            find_once_routine_thread(context.process, context.threads, thread_index, futex.address);
        !initializer_threads.empty())
      return {{WaitType::kCallOnce}, initializer_threads};
  }
  // A glibc semaphore stores its waiter count in the upper 32 bits of its 64-bit word.
  if (futex.expected_value == 0 && futex.address % arch::kWordSize == 0 &&
      context.get_memory().read<uint32_t>(futex.address + 4) != 0)
    return context.python_threads.get_thread_state(thread_index) == 0
               ? Wait{.reason = {WaitType::kSemaphore}, .is_releasable_by_any_thread = true}
               : decode_python_lock_wait(context, thread_index, futex.address);
  // Rust's mutex, like most locks that record no owner, has the value 2 when contended.
  const bool is_lock = futex.expected_value == kContendedLockValue && !is_condition_variable(context, futex);
  return {{is_lock ? WaitType::kOtherLock : WaitType::kNotification}};
}

}  // namespace whofreed::diagnose
