// Distinguishes a signal to the process group from one to the supervisor alone.
//
// Their siginfo is identical, so a helper process in the group keeps its signals pending until it is queried.
// The kernel signals a group's newest member first, so the helper has a signal before the supervisor does.
#pragma once

#include <sys/types.h>

#include "os/descriptor.h"

namespace whofreed::supervise {

class GroupSignalDetector {
 public:
  // The helper inherits the caller's signal mask, which must block every signal that will be queried.
  GroupSignalDetector();
  ~GroupSignalDetector();
  GroupSignalDetector(const GroupSignalDetector&) = delete;
  GroupSignalDetector& operator=(const GroupSignalDetector&) = delete;

  // Dequeues `signal_number` in the helper. Returns whether it was pending there and came from `sender_pid`.
  bool consume_signal(int signal_number, pid_t sender_pid);

 private:
  Descriptor socket_;
  pid_t helper_pid_ = 0;
};

}  // namespace whofreed::supervise
