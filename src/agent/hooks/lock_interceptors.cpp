// Records the lock owners that glibc does not store, so that a deadlock on these locks can be proved.
#include <pthread.h>
#include <semaphore.h>

#include <algorithm>

#include "agent/base/real.h"
#include "agent/cpython/gil_check.h"
#include "agent/stress/finalizers.h"
#include "agent/stress/frame_log.h"
#include "agent/thread/delays.h"
#include "agent/thread/thread_state.h"
#include "protocol/lock_owners.h"

namespace whofreed::agent::hooks {

namespace {

int record_last_acquirer(sem_t* semaphore, int result) {
  if (result == 0 && current_thread_state != nullptr)
    reinterpret_cast<protocol::SemaphoreOwnerRecord*>(semaphore)->set_last_acquirer(
        current_thread_state->thread_id);
  return result;
}

void replace_read_lock(const void* old_lock, const void* new_lock) {
  if (current_thread_state == nullptr) return;
  protocol::ReadLocks& read_locks = get_process_state().threads[current_thread_state->number].read_locks;
  auto* entry = std::ranges::find(read_locks, reinterpret_cast<uintptr_t>(old_lock));
  if (entry != read_locks.end()) *entry = reinterpret_cast<uintptr_t>(new_lock);
}

int record_read_lock(pthread_rwlock_t* lock, int error) {
  if (error == 0) replace_read_lock(nullptr, lock);
  return error;
}

}  // namespace

// Condition variables and the GIL also use these mutex functions.
WHOFREED_HOOK int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (stress::is_frame_log_enabled() && is_multithreaded) stress::log_frames(arch::get_caller());
  inject_delay_if_enabled(DelayPoint::kLock, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  cpython::record_mutex_lock(mutex);
  return real::pthread_mutex_lock(mutex);
}

WHOFREED_HOOK int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  if ((process.settings.delays | process.settings.collections) == 0) return real::pthread_mutex_unlock(mutex);
  const int error = real::pthread_mutex_unlock(mutex);
  stress::sleep_after_wakeup();
  inject_delay_if_enabled(DelayPoint::kLock, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  return error;
}

WHOFREED_HOOK int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return record_read_lock(lock, real::pthread_rwlock_rdlock(lock));
}

WHOFREED_HOOK int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  return record_read_lock(lock, real::pthread_rwlock_tryrdlock(lock));
}

WHOFREED_HOOK int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  replace_read_lock(lock, nullptr);
  return real::pthread_rwlock_unlock(lock);
}

WHOFREED_HOOK int sem_trywait(sem_t* semaphore) noexcept {
  return record_last_acquirer(semaphore, real::sem_trywait(semaphore));
}

WHOFREED_HOOK int sem_wait(sem_t* semaphore) {
  return record_last_acquirer(semaphore, real::sem_wait(semaphore));
}

}  // namespace whofreed::agent::hooks
