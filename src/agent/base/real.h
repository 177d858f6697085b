// The libc functions that hand-written interceptors forward to most often. The allocation functions, which it
// replaces instead of forwarding, are listed in allocator_binding.cpp.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <semaphore.h>
#include <sys/prctl.h>
#include <csignal>
#include <cstdio>

#include "agent/base/next_definition.h"

// clang-format off
#define WHOFREED_FORWARDED(X) \
  X(mmap) X(mremap) X(munmap) X(mprotect) X(dlclose) \
  X(sigaltstack) X(pthread_sigmask) \
  X(pthread_create) X(pthread_mutex_lock) X(pthread_mutex_unlock) X(_exit) X(prctl) \
  X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_unlock) \
  X(sem_wait) X(sem_trywait) \
  X(execve) X(execvpe) X(fexecve) X(write) X(fputs)
// clang-format on

// Exports a definition from the agent, whose default visibility is hidden.
#define WHOFREED_HOOK extern "C" [[gnu::visibility("default")]]

namespace whofreed::agent::inline base::real {

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator, not an expression
#define WHOFREED_DECLARE(name) inline constinit NextFunction<decltype(::name)> name{#name};
WHOFREED_FORWARDED(WHOFREED_DECLARE)
#undef WHOFREED_DECLARE

// Called at load time, so that no later call has to search the modules.
inline void resolve_all_functions() {
#define WHOFREED_RESOLVE(name) name.resolve_function();
  WHOFREED_FORWARDED(WHOFREED_RESOLVE)
#undef WHOFREED_RESOLVE
}

}  // namespace whofreed::agent::inline base::real
