#include "agent/hooks/fork_interceptors.h"

#include <sched.h>

#include <cstdarg>
#include <utility>

#include "agent/base/lock.h"
#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/hooks/libc_binding.h"
#include "agent/hooks/namespace_interceptors.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/thread_state.h"
#include "arch/system_call.h"
#include "debug/log.h"

// The recursive lock of glibc's list of streams.
extern "C" void _IO_list_lock();
extern "C" void _IO_list_unlock();
extern "C" void _IO_list_resetlock();

namespace whofreed::agent::hooks {
namespace {

using ForkHandler = void (*)();

constinit NextFunction<pid_t()> next_fork_without_handlers{"_Fork"};

// A signal handler may fork during a fork.
constinit thread_local int stream_list_lock_count = 0;

// A thread that holds a stream's lock may allocate, and one that holds the list's lock waits for that stream.
// So the list's lock comes before the allocator's, as in glibc, which would take it only after this handler.
void prepare_fork() {
  if (get_thread_state_count() > 1 && !Lock::is_any_held_by_current_thread()) {
    _IO_list_lock();
    ++stream_list_lock_count;
  }
  Lock::acquire_all();
}

void resume_parent() {
  Lock::release_all();
  if (stream_list_lock_count == 0 || Lock::is_any_held_by_current_thread()) return;
  --stream_list_lock_count;
  _IO_list_unlock();
}

void start_child() {
  // In a child, the thread id is the pid. Unlike getpid, gettid has a result under every seccomp filter.
  process.pid = static_cast<pid_t>(arch::invoke_system_call(SYS_gettid));
  Lock::release_all();
  update_thread_after_fork();
  WHOFREED_LOG("agent forked");
  supervisor_client::send_start_notification();
}

void start_forked_child() {
  if (std::exchange(stream_list_lock_count, 0) != 0) _IO_list_resetlock();
  start_child();
}

pid_t fork_without_handlers() {
  const RawClone raw_clone(0);
  const pid_t pid = next_fork_without_handlers();
  raw_clone.finish_clone(pid == 0);
  return pid;
}
WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(fork_without_handlers, next_fork_without_handlers);

struct CloneStart {
  RawClone raw_clone;
  int (*function)(void*);
  void* argument;
};

// `clone_start` is in the child's copy of the parent's stack.
int run_cloned_child(void* clone_start) {
  const auto& start = *static_cast<const CloneStart*>(clone_start);
  start.raw_clone.finish_clone(true);
  return start.function(start.argument);
}

}  // namespace

void register_fork_handlers() { pthread_atfork(prepare_fork, resume_parent, start_forked_child); }

bool RawClone::is_like_fork(uint64_t clone_flags) {
  return (clone_flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS | CLONE_FILES)) == 0 &&
         process.state_header != nullptr;
}

RawClone::RawClone(uint64_t clone_flags) : has_opened_relay_(prepare_namespace_change(clone_flags)) {
  Lock::acquire_all();
}

void RawClone::finish_clone(bool is_child) const {
  if (is_child) {
    start_child();
  } else {
    Lock::release_all();
    finish_namespace_change(has_opened_relay_);
  }
}

// pthread_atfork calls this. The agent's handlers must be the first, so that it takes its locks after every
// other library's handler: another thread may allocate while it holds a lock that such a handler waits for.
WHOFREED_HOOK int __register_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child,
                                    void* module) {
  static constinit NextFunction<int(ForkHandler, ForkHandler, ForkHandler, void*)> next_function{
      "__register_atfork"};
  initialize_agent();
  return next_function(prepare, parent, child, module);
}

WHOFREED_HOOK int clone(int (*function)(void*), void* stack, int flags, void* argument, ...) noexcept {
  static constinit NextFunction<decltype(::clone)> next_clone{"clone"};
  va_list argument_list;
  va_start(argument_list, argument);
  std::array<void*, 3> pointers{};
  for (void*& pointer : pointers) pointer = va_arg(argument_list, void*);
  va_end(argument_list);
  const auto clone_flags = static_cast<unsigned>(flags);
  if (function == nullptr || !RawClone::is_like_fork(clone_flags)) {
    const bool has_opened_relay = prepare_namespace_change(clone_flags);
    const int pid = next_clone(function, stack, flags, argument, pointers[0], pointers[1], pointers[2]);
    finish_namespace_change(has_opened_relay && (clone_flags & CLONE_FILES) == 0);
    return pid;
  }
  CloneStart start{RawClone(clone_flags), function, argument};
  const int pid = next_clone(run_cloned_child, stack, flags, &start, pointers[0], pointers[1], pointers[2]);
  start.raw_clone.finish_clone(false);
  return pid;
}

}  // namespace whofreed::agent::hooks
