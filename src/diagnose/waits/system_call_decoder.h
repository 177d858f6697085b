// Decodes the system call in which a thread is blocked.
#pragma once

#include <optional>

#include "diagnose/waits/wait.h"
#include "target/process_identity.h"
#include "target/thread_sample.h"

namespace whofreed::diagnose {

struct FutexWait {
  uint64_t address;
  int command;
  uint32_t expected_value;
  bool has_timeout;
  bool is_shared;

  [[nodiscard]] bool has_priority_inheritance() const;
};

// Returns nullopt unless `thread` is blocked on a futex.
std::optional<FutexWait> decode_futex_wait(const target::ThreadSample& thread);

// `call` must not be a futex wait.
WaitReason decode_blocking_call(const target::ProcessIdentity& process, const target::SystemCall& call);

}  // namespace whofreed::diagnose
