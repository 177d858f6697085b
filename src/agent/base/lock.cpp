#include "agent/base/lock.h"

#include <linux/futex.h>

#include <array>

#include "arch/simd.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline base {
namespace {

enum : uint8_t { kUnlocked, kLocked, kContended };
constexpr int kSpinCount = 100;

struct alignas(64) FutexWord {
  std::atomic<uint32_t> value;
};

constinit std::array<FutexWord, std::to_underlying(LockId::kFirstSpanQueue) + Lock::kMaxQueueCount>
    futex_words{};

struct HeldLocks {
  int acquire_all_depth = 0;  // a signal handler may fork during a fork
  int count = 0;
};
constinit thread_local HeldLocks held_locks;

}  // namespace

void Lock::acquire(size_t index) {
  if (held_locks.acquire_all_depth != 0) return;
  ++held_locks.count;
  auto& futex_word = futex_words[index].value;
  for (int spin = 0; spin < kSpinCount; ++spin) {
    uint32_t expected = kUnlocked;
    if (futex_word.compare_exchange_weak(expected, kLocked, std::memory_order_acquire)) return;
    arch::pause_cpu();
  }
  while (futex_word.exchange(kContended, std::memory_order_acquire) != kUnlocked) {
    arch::invoke_system_call(SYS_futex, &futex_word, FUTEX_WAIT_PRIVATE, kContended, nullptr);
  }
}

void Lock::release(size_t index) {
  if (held_locks.acquire_all_depth != 0) return;
  auto& futex_word = futex_words[index].value;
  if (futex_word.exchange(kUnlocked, std::memory_order_release) == kContended) {
    arch::invoke_system_call(SYS_futex, &futex_word, FUTEX_WAKE_PRIVATE, 1);
  }
  --held_locks.count;
}

void Lock::acquire_all() {
  if (held_locks.acquire_all_depth != 0) {
    ++held_locks.acquire_all_depth;
    return;
  }
  // A crash handler may fork while this thread holds a lock in the allocator. Acquiring that lock again would
  // deadlock.
  if (held_locks.count != 0) return;
  for (size_t i = 0; i < futex_words.size(); ++i) acquire(i);
  held_locks.acquire_all_depth = 1;
}

void Lock::release_all() {
  if (held_locks.acquire_all_depth == 0) return;
  if (--held_locks.acquire_all_depth != 0) return;
  for (size_t i = 0; i < futex_words.size(); ++i) release(i);
}

bool Lock::is_any_held_by_current_thread() { return held_locks.count != 0; }

bool Lock::is_held(LockId id) { return futex_words[std::to_underlying(id)].value != kUnlocked; }

}  // namespace whofreed::agent::inline base
