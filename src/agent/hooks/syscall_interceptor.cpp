// Intercepts syscall(), and treats each system call as the interceptor of its libc wrapper does.
#include <sched.h>

#include <algorithm>
#include <cerrno>

#include "agent/base/local_memory.h"
#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/base/signals.h"
#include "agent/heap/page_attributes.h"
#include "agent/hooks/checked_call.h"
#include "agent/hooks/exec_interceptors.h"
#include "agent/hooks/fork_interceptors.h"
#include "agent/hooks/namespace_interceptors.h"
#include "agent/hooks/seccomp_interceptors.h"
#include "agent/hooks/signal_actions.h"
#include "agent/hooks/signal_mask_interceptors.h"
#include "agent/hooks/system_call_table.h"
#include "agent/thread/supervisor_mailbox.h"
#include "arch/system_call.h"

namespace whofreed::agent::hooks {
namespace {

constexpr long kClone3SystemCall = 435;
constexpr long kLandlockRestrictSelfSystemCall = 446;

constinit NextFunction<long(long, long, long, long, long, long, long)> next_syscall{"syscall"};

const CallSignature& get_signature(long number) {
#define WHOFREED_NUMBERED_CASE(name, system_call_number, kinds) \
  case system_call_number: {                                    \
    static constexpr CallSignature kSignature{#name, kinds};    \
    return kSignature;                                          \
  }
#define WHOFREED_NAMED_CASE(name, kinds) WHOFREED_NUMBERED_CASE(name, SYS_##name, kinds)
  switch (number) {
    WHOFREED_WRAPPED_SYSTEM_CALLS(WHOFREED_NAMED_CASE)
    WHOFREED_OTHER_SYSTEM_CALLS(WHOFREED_NAMED_CASE)
    WHOFREED_NUMBERED_SYSTEM_CALLS(WHOFREED_NUMBERED_CASE)
    default:
      static constexpr CallSignature kNoPointers{"syscall", ""};
      return kNoPointers;
  }
}

long forward_system_call(long number, const CallArguments& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  return next_syscall(number, a, b, c, d, e, f);
}

struct KernelSignalAction {
  sighandler_t handler;
  unsigned long flags;
  void (*restorer)();
  uint64_t mask;
};

long emulate_rt_sigaction(const CallArguments& arguments) {
  const auto signal_number = static_cast<int>(arguments[0]);
  // libc rejects its internal signals. The query lets the kernel validate the other arguments.
  if (signal_number >= __SIGRTMIN && signal_number < SIGRTMIN)
    return forward_system_call(SYS_rt_sigaction, arguments);
  // The kernel reads the action before it rejects SIGKILL.
  const int saved_errno = errno;
  if (arguments[1] != 0 &&
      forward_system_call(SYS_rt_sigaction, {SIGKILL, arguments[1], 0, arguments[3]}) != 0 && errno == EFAULT)
    return -1;
  errno = saved_errno;
  KernelSignalAction requested_action{};
  safe_copy_bytes(reinterpret_cast<char*>(&requested_action), arguments[1],
                  arguments[1] != 0 ? sizeof requested_action : 0);
  if (forward_system_call(SYS_rt_sigaction, {signal_number, 0, arguments[2], arguments[3]}) != 0) return -1;
  struct sigaction action{};
  action.sa_handler = requested_action.handler;
  action.sa_flags = static_cast<int>(requested_action.flags);
  get_kernel_mask(action.sa_mask) = requested_action.mask;
  if (set_signal_action(signal_number, arguments[1] != 0 ? &action : nullptr, &action) != 0) return -1;
  if (auto* old_action = reinterpret_cast<KernelSignalAction*>(arguments[2]))
    *old_action = {action.sa_handler, static_cast<unsigned>(action.sa_flags), action.sa_restorer,
                   get_kernel_mask(action.sa_mask)};
  return 0;
}

struct CloneRequest {
  uint64_t flags = 0;
  uintptr_t stack = 0;
};

std::optional<CloneRequest> decode_clone(long number, long first_argument, long second_argument) {
  constexpr size_t kClone3StackOffset = 40;
  if (number == arch::kForkSystemCall) return CloneRequest{};
  if (number == SYS_clone)
    return CloneRequest{static_cast<uint32_t>(first_argument), static_cast<uintptr_t>(second_argument)};
  if (number != kClone3SystemCall || first_argument == 0) return std::nullopt;
  return CloneRequest{arch::safe_load(first_argument), arch::safe_load(first_argument + kClone3StackOffset)};
}

long dispatch_system_call(long number, const CallArguments& arguments) {
  if (const std::optional<CloneRequest> request = decode_clone(number, arguments[0], arguments[1])) {
    const RawClone raw_clone(request->flags);
    const long pid = forward_system_call(number, arguments);
    raw_clone.finish_clone(pid == 0);
    return pid;
  }
  const arch::Range page_range{static_cast<uintptr_t>(arguments[0]), static_cast<size_t>(arguments[1])};
  switch (number) {
    case SYS_rt_sigaction:
      return emulate_rt_sigaction(arguments);
    case SYS_rt_sigprocmask:
      if (arguments[3] != sizeof(uint64_t)) return forward_system_call(number, arguments);
      return emulate_rt_sigprocmask(static_cast<int>(arguments[0]),
                                    reinterpret_cast<const sigset_t*>(arguments[1]),
                                    reinterpret_cast<sigset_t*>(arguments[2]));
    case SYS_sigaltstack:
      if (forward_system_call(number, arguments) != 0) return -1;
      finish_signal_stack_change(reinterpret_cast<const stack_t*>(arguments[0]),
                                 reinterpret_cast<stack_t*>(arguments[1]));
      return 0;
    case SYS_execve:
      return execute_program_directly(reinterpret_cast<const char*>(arguments[0]),
                                      reinterpret_cast<StringArray>(arguments[1]),
                                      reinterpret_cast<StringArray>(arguments[2]));
    case SYS_execveat:
      return execute_program_at(static_cast<int>(arguments[0]), reinterpret_cast<const char*>(arguments[1]),
                                reinterpret_cast<StringArray>(arguments[2]),
                                reinterpret_cast<StringArray>(arguments[3]), static_cast<int>(arguments[4]));
    case SYS_prctl:
    case SYS_seccomp: {
      const FilterInstallation installation(number, arguments);
      return installation.finish_installation(forward_system_call(number, arguments));
    }
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      heap::page_attributes::mark_blocks(page_range);
      return forward_system_call(number, arguments);
    case SYS_madvise:
      heap::page_attributes::mark_advised_blocks(page_range, static_cast<int>(arguments[2]));
      return forward_system_call(number, arguments);
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_mbind:
      heap::page_attributes::mark_blocks(page_range, heap::page_attributes::Effect::kFlagsOnly);
      return forward_system_call(number, arguments);
    case kLandlockRestrictSelfSystemCall:
      // A Landlock domain may exclude the supervisor's abstract socket.
      supervisor_mailbox::open_mailbox();
      return forward_system_call(number, arguments);
    case SYS_unshare:
    case SYS_setns: {
      const bool has_opened_relay = prepare_namespace_change(
          number == SYS_unshare ? arguments[0] : to_clone_flags(static_cast<int>(arguments[1])));
      const long result = forward_system_call(number, arguments);
      finish_namespace_change(has_opened_relay);
      return result;
    }
    default:
      return forward_system_call(number, arguments);
  }
}

[[gnu::noinline]] long invoke_checked_system_call(long number, long a, long b, long c, long d, long e,
                                                  long f) {
  CallArguments arguments{a, b, c, d, e, f};
  // rt_sigprocmask with an invalid `how` is the usual way to test whether an arbitrary address is readable.
  if (number == SYS_rt_sigprocmask && static_cast<unsigned>(a) > SIG_SETMASK)
    return forward_system_call(number, arguments);
  return invoke_checked(get_signature(number), arguments,
                        [&] { return dispatch_system_call(number, arguments); });
}

// A child that starts on another stack, or that shares this one, cannot return through the agent's frames.
[[gnu::noinline]] bool prepare_unobserved_clone(long number, long first_argument, long second_argument) {
  const std::optional<CloneRequest> request = decode_clone(number, first_argument, second_argument);
  if (!request || (request->stack == 0 && RawClone::is_like_fork(request->flags))) return false;
  prepare_namespace_change(request->flags);
  return true;
}

}  // namespace

WHOFREED_HOOK long intercept_syscall(long number, long a, long b, long c, long d, long e,
                                     long f) asm("syscall");
WHOFREED_HOOK long intercept_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (prepare_unobserved_clone(number, a, b)) [[clang::musttail]]
    return next_syscall.resolve_function()(number, a, b, c, d, e, f);
  return invoke_checked_system_call(number, a, b, c, d, e, f);
}

}  // namespace whofreed::agent::hooks
