#include "diagnose/waits/system_call_decoder.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <filesystem>
#include <format>

#include "arch/system_call_aliases.h"

namespace whofreed::diagnose {
namespace {

constexpr int kFutexLockPi2 = 13;

WaitReason decode_descriptor_wait(WaitType type, const target::ProcessIdentity& process,
                                  uint64_t descriptor) {
  if (descriptor == 0) return {type, DescriptorType::kStandardInput};
  std::error_code ignored_error;
  const std::string link_target =
      process.is_live ? std::filesystem::read_symlink(std::format("/proc/{}/fd/{}", process.id, descriptor),
                                                      ignored_error)
                            .string()
                      : "";
  if (link_target.starts_with("pipe:")) return {type, DescriptorType::kPipe};
  if (link_target.starts_with("socket:")) return {type, DescriptorType::kSocket};
  return {type, DescriptorType::kOther, static_cast<int64_t>(descriptor)};
}

}  // namespace

bool FutexWait::has_priority_inheritance() const {
  return command == FUTEX_LOCK_PI || command == kFutexLockPi2;
}

std::optional<FutexWait> decode_futex_wait(const target::ThreadSample& thread) {
  // A timed wait that a debugger interrupted resumes as restart_syscall, with the same argument registers.
  if (!thread.system_call ||
      (thread.system_call->number != SYS_futex && thread.system_call->number != SYS_restart_syscall))
    return std::nullopt;
  const auto& [address, operation, expected_value, timeout, second_address, third_value] =
      thread.system_call->arguments;
  const auto command = static_cast<int>(operation & FUTEX_CMD_MASK);
  const bool is_wait_command = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                               command == FUTEX_LOCK_PI || command == kFutexLockPi2;
  if (!is_wait_command || address < arch::kPageSize) return std::nullopt;
  return FutexWait{address, command, static_cast<uint32_t>(expected_value), timeout != 0,
                   (operation & FUTEX_PRIVATE_FLAG) == 0};
}

WaitReason decode_blocking_call(const target::ProcessIdentity& process, const target::SystemCall& call) {
  const uint64_t first_argument = call.arguments[0];
  switch (arch::to_portable_system_call(call.number)) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
      return {WaitType::kSleep};
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
      return decode_descriptor_wait(WaitType::kRead, process, first_argument);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      return decode_descriptor_wait(WaitType::kWrite, process, first_argument);
    case SYS_pselect6:
      return {first_argument == 0 ? WaitType::kSleep : WaitType::kPoll};
    case SYS_ppoll:
    case SYS_epoll_pwait:
      return {WaitType::kPoll};
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
      return {WaitType::kConnection};
    case SYS_wait4:
    case SYS_waitid:
      return {WaitType::kChildProcess};
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      return {WaitType::kSignal};
    case SYS_flock:
    case SYS_fcntl:
      return {WaitType::kFileLock};
    default:
      return {.type = WaitType::kOtherSystemCall, .number = call.number};
  }
}

}  // namespace whofreed::diagnose
