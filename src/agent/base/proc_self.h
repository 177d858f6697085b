// Opens the process's own files in /proc.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>

#include <cerrno>

#include "arch/system_call.h"

namespace whofreed::agent::inline base {

// The kernel checks permissions on /proc files at open time, and a process may always open its own. Passing
// the descriptor lets the supervisor read this process where ptrace is denied.
inline long open_proc_self_file(const char* path) {
  long descriptor = arch::open_file(path, O_RDONLY | O_CLOEXEC);
  if (descriptor == -EACCES && arch::invoke_system_call(SYS_prctl, PR_GET_DUMPABLE) != 1) {
    arch::invoke_system_call(SYS_prctl, PR_SET_DUMPABLE, 1);
    descriptor = arch::open_file(path, O_RDONLY | O_CLOEXEC);
    arch::invoke_system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
  }
  return descriptor;
}

}  // namespace whofreed::agent::inline base
