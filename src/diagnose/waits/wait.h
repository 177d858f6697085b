// What one thread is blocked on, and which threads can unblock it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace whofreed::diagnose {

enum class WaitType : uint8_t {
  kUnknown,
  kRunning,
  kStopped,
  kDiskIo,
  // System calls that end on a timer, I/O or another process.
  kSleep,
  kRead,
  kWrite,
  kPoll,
  kConnection,
  kChildProcess,
  kSignal,
  kFileLock,
  kOtherSystemCall,
  // Waits that another thread ends.
  kGil,
  kJoin,
  kNotification,  // a condition variable or an unidentified futex
  kSemaphore,
  kQueue,
  // Locks, from here to the end.
  kOtherLock,
  kMutex,
  kLoaderLock,
  kStdioLock,
  kRwlockWriter,   // the owner is the lock's writer
  kRwlockReaders,  // the owners are its readers
  kStaticInitializer,
  kCallOnce,
  kPythonLock,
  kPythonRlock,
};

constexpr bool is_lock_wait(WaitType type) { return type >= WaitType::kOtherLock; }

// A file path may be confidential, so only a descriptor's type or number is kept.
enum class DescriptorType : uint8_t { kOther, kStandardInput, kPipe, kSocket };

struct WaitReason {
  WaitType type = WaitType::kUnknown;
  DescriptorType descriptor_type = DescriptorType::kOther;  // for kRead and kWrite
  int64_t number = 0;  // of a descriptor of type kOther, or of a kOtherSystemCall

  bool operator==(const WaitReason&) const = default;
};

struct Wait {
  WaitReason reason;
  std::vector<size_t> owners;                // thread indices; all of them must release it
  bool is_owner_confirmed = true;            // false: only the last acquirer is known
  bool is_orphaned = false;                  // the owning thread no longer exists
  bool is_blocked_indefinitely = false;      // no timeout, and already blocked at the previous sample
  bool is_process_shared = false;            // another process can end the wait
  bool is_releasable_by_any_thread = false;  // a correct program may release it on behalf of its owner
  bool is_releasable_by_signal = false;      // and the process has a signal handler that could do so

  [[nodiscard]] bool needs_owner_to_release() const {
    return is_owner_confirmed && !is_releasable_by_any_thread;
  }
};

}  // namespace whofreed::diagnose
