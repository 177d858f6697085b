// Implements every libc function that sets a signal's action with set_signal_action. In libc they call its
// sigaction directly.
#include <atomic>
#include <cerrno>

#include "agent/base/real.h"
#include "agent/base/signals.h"
#include "agent/hooks/signal_actions.h"

namespace whofreed::agent::hooks {
namespace {

// The signals for which siginterrupt has turned off SA_RESTART, also for later calls of `signal`.
constinit std::atomic<uint64_t> interrupting_signals = 0;

sighandler_t set_handler(int signal_number, sighandler_t handler, unsigned flags, uint64_t mask = 0) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  get_kernel_mask(action.sa_mask) = mask;
  return set_signal_action(signal_number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

}  // namespace

WHOFREED_HOOK int sigaction(int signal_number, const struct sigaction* action,
                            struct sigaction* old_action) noexcept {
  return set_signal_action(signal_number, action, old_action);
}
WHOFREED_HOOK [[gnu::alias("sigaction")]] int __sigaction(int, const struct sigaction*,
                                                          struct sigaction*) noexcept;

WHOFREED_HOOK sighandler_t signal(int signal_number, sighandler_t handler) noexcept {
  const uint64_t signal_bit = signal_number > 0 && signal_number < NSIG ? to_signal_bit(signal_number) : 0;
  return set_handler(signal_number, handler, (interrupting_signals & signal_bit) != 0 ? 0 : SA_RESTART,
                     signal_bit);
}
WHOFREED_HOOK [[gnu::alias("signal")]] sighandler_t bsd_signal(int, sighandler_t) noexcept;
WHOFREED_HOOK [[gnu::alias("signal")]] sighandler_t ssignal(int, sighandler_t) noexcept;

// glibc maps `signal` to this function in strict ISO C mode.
WHOFREED_HOOK sighandler_t __sysv_signal(int signal_number, sighandler_t handler) noexcept {
  return set_handler(signal_number, handler, SA_RESETHAND | SA_NODEFER);
}
WHOFREED_HOOK [[gnu::alias("__sysv_signal")]] sighandler_t sysv_signal(int, sighandler_t) noexcept;

WHOFREED_HOOK int sigignore(int signal_number) noexcept {
  return set_handler(signal_number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

WHOFREED_HOOK sighandler_t sigset(int signal_number, sighandler_t disposition) noexcept {
  sigset_t set{};
  struct sigaction old_action{};
  if (sigaddset(&set, signal_number) != 0) return SIG_ERR;
  if (disposition == SIG_HOLD) {
    set_signal_action(signal_number, nullptr, &old_action);
  } else if (old_action.sa_handler = set_handler(signal_number, disposition, 0);
             old_action.sa_handler == SIG_ERR) {
    return SIG_ERR;
  }
  sigset_t old_set{};
  pthread_sigmask(disposition == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &set, &old_set);
  return sigismember(&old_set, signal_number) == 1 ? SIG_HOLD : old_action.sa_handler;
}

WHOFREED_HOOK int siginterrupt(int signal_number, int interrupts) noexcept {
  struct sigaction action{};
  if (set_signal_action(signal_number, nullptr, &action) != 0) return -1;
  if (interrupts != 0) {
    interrupting_signals |= to_signal_bit(signal_number);
    action.sa_flags &= ~SA_RESTART;
  } else {
    interrupting_signals &= ~to_signal_bit(signal_number);
    action.sa_flags |= SA_RESTART;
  }
  return set_signal_action(signal_number, &action, nullptr);
}

}  // namespace whofreed::agent::hooks
