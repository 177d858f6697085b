#include "agent/hooks/seccomp_interceptors.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/random.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdarg>

#include "agent/base/pages.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/base/seccomp_filters.h"
#include "agent/heap/fallback_allocator.h"
#include "agent/hooks/launch_environment.h"
#include "agent/thread/supervisor_mailbox.h"
#include "arch/safe_load.h"
#include "arch/system_call.h"

namespace whofreed::agent::hooks {
namespace {

constexpr seccomp::SystemCall kHeapMappingCall{
    SYS_mmap, {0, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1}};

}  // namespace

FilterInstallation::FilterInstallation(long number, const CallArguments& arguments) {
  const auto operation = static_cast<unsigned>(arguments[0]);
  if (number == SYS_seccomp) {
    add_filter(operation, arguments[1], arguments[2]);
  } else if (operation == PR_SET_SECCOMP) {
    // The operations of the system call are numbered from 0, and the modes of prctl from 1.
    add_filter(arguments[1] - SECCOMP_MODE_STRICT, 0, arguments[1] == SECCOMP_MODE_STRICT ? 0 : arguments[2]);
  } else if (operation == PR_SET_NO_NEW_PRIVS && !is_vfork_child()) {
    process.is_sandboxed = true;
  }
}

void FilterInstallation::add_filter(unsigned operation, unsigned flags, uintptr_t program) {
  // libseccomp detects the kernel's features with calls that fail.
  const bool is_strict = operation == SECCOMP_SET_MODE_STRICT && flags == 0 && program == 0;
  if ((!is_strict && (operation != SECCOMP_SET_MODE_FILTER || program == 0)) || !initialize_agent()) return;
  const size_t instruction_count =
      is_strict ? 0 : arch::safe_load<uint16_t>(program + offsetof(sock_fprog, len));
  if (instruction_count > BPF_MAXINSNS) return;
  filter_index_ = is_strict ? seccomp::add_strict_mode_filter()
                            : seccomp::add_filter({reinterpret_cast<const sock_filter*>(arch::safe_load(
                                                       program + offsetof(sock_fprog, filter))),
                                                   instruction_count},
                                                  (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0);
  constexpr unsigned kNewListenerFlag = 1U << 3;
  returns_descriptor_ = (flags & kNewListenerFlag) != 0;
  const bool can_map_memory = seccomp::evaluate_call(kHeapMappingCall) == seccomp::Verdict::kAllow;
  const bool can_connect = supervisor_mailbox::are_socket_calls_allowed();
  // The kernel does not have the filter yet.
  seccomp::set_filter_active(*filter_index_, false);
  // The program may rely on the spare memory of glibc's heap, which its first allocation would have reserved.
  if (!can_map_memory)
    heap::fallback_allocator::deallocate(heap::fallback_allocator::allocate(1, kWordSize, true));
  if (!can_connect) supervisor_mailbox::open_mailbox();
  seccomp::set_filter_active(*filter_index_, true);
}

long FilterInstallation::finish_installation(long result) const {
  if (!filter_index_) return result;
  // A positive result is otherwise the id of a thread that could not be synchronized.
  if (result < 0 || (result > 0 && !returns_descriptor_)) {
    seccomp::set_filter_active(*filter_index_, false);
  } else if (!is_vfork_child()) {
    process.is_sandboxed = true;
    if (!can_agent_inherit_filters()) remove_agent_from_own_environment();
  }
  return result;
}

bool can_agent_inherit_filters() {
  // Besides the socket's, the system calls that the agent makes on its own. It tolerates their failure.
  static constexpr auto kCalls = std::to_array<seccomp::SystemCall>({
      {SYS_getpid},
      {SYS_gettid},
      {SYS_getrandom, {0, sizeof(uint32_t), GRND_NONBLOCK}},
      kHeapMappingCall,
      {SYS_munmap},
      {SYS_mremap, {0, kPageSize, kPageSize, MREMAP_MAYMOVE | MREMAP_FIXED}},
      {SYS_mprotect, {0, kPageSize, PROT_READ | PROT_WRITE}},
      {SYS_madvise, {0, kPageSize, MADV_DONTNEED}},
      {SYS_madvise, {0, kPageSize, MADV_HUGEPAGE}},
      {SYS_madvise, {0, kPageSize, kMadvGuardInstall}},
      {SYS_rt_sigaction, {SIGSEGV}},
      {SYS_rt_sigprocmask},
      {SYS_rt_sigreturn},
      {SYS_sigaltstack},
      {SYS_tgkill},
      {SYS_futex, {0, FUTEX_WAIT_PRIVATE}},
      {SYS_sched_yield},
      {SYS_nanosleep},
      {SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID}},
      {SYS_getrlimit, {RLIMIT_NOFILE}},
      {SYS_prctl, {PR_GET_NAME}},
      {SYS_getcwd},
      {arch::kOpenSystemCall, {0, O_PATH | O_CLOEXEC}},
      {arch::kAccessSystemCall},
      {arch::kReadLinkSystemCall},
  });
  return supervisor_mailbox::are_socket_calls_allowed() &&
         std::ranges::none_of(kCalls, [](const seccomp::SystemCall& call) {
           return seccomp::evaluate_call(call) == seccomp::Verdict::kFatal;
         });
}

WHOFREED_HOOK int prctl(int option, ...) noexcept {
  va_list argument_list;
  va_start(argument_list, option);
  CallArguments arguments{option};
  for (long& argument : std::span(arguments).subspan(1, 4)) argument = va_arg(argument_list, long);
  va_end(argument_list);
  if (option == PR_SET_NAME || option == PR_GET_NAME || option == PR_GET_PDEATHSIG)
    check_arguments("-p", arguments, __func__);
  const FilterInstallation installation(SYS_prctl, arguments);
  return static_cast<int>(installation.finish_installation(
      real::prctl(option, arguments[1], arguments[2], arguments[3], arguments[4])));
}

}  // namespace whofreed::agent::hooks
