#include "agent/hooks/signal_actions.h"

#include <array>

#include "agent/base/next_definition.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/base/signals.h"
#include "agent/hooks/signal_handler.h"
#include "agent/hooks/termination_signals.h"
#include "agent/thread/signal_mask.h"

namespace whofreed::agent::hooks {
namespace {

constexpr uint64_t kFatalSignals = kFaultSignals | to_signal_bit(SIGILL) | to_signal_bit(SIGFPE) |
                                   to_signal_bit(SIGABRT) | to_signal_bit(SIGTRAP) | to_signal_bit(SIGSYS);

// For a signal that is not fatal, the last action that had a handler: the kernel may have begun to deliver a
// signal when another thread resets its action.
constinit std::array<struct sigaction, NSIG> target_actions{};
constinit std::array<bool, NSIG> replaced_handler_flags{};

// glibc's alias of sigaction, which libraries that chain signal handlers do not interpose.
constinit NextFunction<decltype(::sigaction)> libc_sigaction{"__sigaction"};

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool is_fatal_signal(int signal_number) { return (kFatalSignals & to_signal_bit(signal_number)) != 0; }

// A handler without SA_SIGINFO ignores the additional arguments.
void on_nonfatal_signal(int signal_number, siginfo_t* info, void* context) {
  const struct sigaction& action = target_actions[signal_number];
  const ScopedHandlerMask handler_mask(*static_cast<ucontext_t*>(context), get_kernel_mask(action.sa_mask));
  action.sa_sigaction(signal_number, info, context);
}

// Keeps the target's flags and mask, so that the target's handler runs on the same stack and with the same
// blocked signals as without the agent.
struct sigaction make_kernel_action(int signal_number, struct sigaction action) {
  if (is_fatal_signal(signal_number)) {
    // An ignored signal must stay ignored across exec.
    if (action.sa_handler == SIG_IGN && (to_signal_bit(signal_number) & kFaultSignals) == 0) return action;
    if (!has_handler(action)) action.sa_flags = SA_ONSTACK | SA_RESTART;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & static_cast<int>(~SA_RESETHAND);
    action.sa_sigaction = on_signal;
  } else if (has_handler(action)) {
    action.sa_flags |= SA_SIGINFO;
    action.sa_sigaction = on_nonfatal_signal;
    get_kernel_mask(action.sa_mask) &= ~kFaultSignals;
  } else if (action.sa_handler == SIG_DFL && is_checked_termination_signal(signal_number)) {
    return make_termination_action();
  }
  return action;
}

// Reverts make_kernel_action. An action that a direct system call has installed is unchanged.
void restore_target_fields(struct sigaction& action, const struct sigaction& target_action) {
  if (action.sa_handler == on_termination_signal) action = {};
  const bool is_wrapper = action.sa_sigaction == on_signal || action.sa_sigaction == on_nonfatal_signal;
  // SA_RESETHAND resets only the handler.
  const bool is_reset_wrapper =
      action.sa_handler == SIG_DFL && (action.sa_flags & target_action.sa_flags & SA_RESETHAND) != 0;
  if (!is_wrapper && !is_reset_wrapper) return;
  constexpr int kReplacedFlags =
      SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | static_cast<int>(SA_RESETHAND);
  if (is_wrapper) action.sa_sigaction = target_action.sa_sigaction;
  action.sa_flags = (action.sa_flags & ~kReplacedFlags) | (target_action.sa_flags & kReplacedFlags);
  get_kernel_mask(action.sa_mask) |= get_kernel_mask(target_action.sa_mask) & kFaultSignals;
}

void record_kernel_action(int signal_number, const struct sigaction& action) {
  if (process.settings.leaks == 0 || process.state_header == nullptr || is_vfork_child()) return;
  const std::atomic_ref mask(process.state_header->termination_signal_mask);
  action.sa_handler == on_termination_signal ? mask |= to_signal_bit(signal_number)
                                             : mask &= ~to_signal_bit(signal_number);
}

void install_agent_handler(int signal_number) {
  const struct sigaction kernel_action = make_kernel_action(signal_number, target_actions[signal_number]);
  libc_sigaction(signal_number, &kernel_action, nullptr);
  record_kernel_action(signal_number, kernel_action);
}

}  // namespace

void install_signal_handlers() {
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) {
    if (!is_fatal_signal(signal_number) && !is_checked_termination_signal(signal_number)) continue;
    libc_sigaction(signal_number, nullptr, &target_actions[signal_number]);
    install_agent_handler(signal_number);
  }
}

int set_signal_action(int signal_number, const struct sigaction* action, struct sigaction* old_action) {
  if (signal_number <= 0 || signal_number >= NSIG || !initialize_agent())
    return libc_sigaction(signal_number, action, old_action);
  const struct sigaction previous_action = target_actions[signal_number];
  struct sigaction kernel_action{};
  if (action != nullptr) {
    kernel_action = *action;
    // A program that has read a wrapper with a direct system call may install it again.
    restore_target_fields(kernel_action, previous_action);
    if ((is_fatal_signal(signal_number) || has_handler(kernel_action)) && !is_vfork_child()) {
      if (has_handler(previous_action) && previous_action.sa_handler != kernel_action.sa_handler)
        replaced_handler_flags[signal_number] = true;
      target_actions[signal_number] = kernel_action;
      kernel_action = make_kernel_action(signal_number, kernel_action);
    } else if (kernel_action.sa_handler == SIG_DFL && is_checked_termination_signal(signal_number)) {
      kernel_action = make_termination_action();
    }
  }
  const int result = libc_sigaction(signal_number, action != nullptr ? &kernel_action : nullptr, old_action);
  if (result == 0 && action != nullptr) record_kernel_action(signal_number, kernel_action);
  if (result == 0 && old_action != nullptr) restore_target_fields(*old_action, previous_action);
  return result;
}

struct sigaction consume_target_action(int signal_number) {
  const struct sigaction action = target_actions[signal_number];
  // The agent's handler stays installed. No system call is needed, which a seccomp filter might forbid.
  if ((action.sa_flags & SA_RESETHAND) != 0 && has_handler(action) && !is_vfork_child())
    target_actions[signal_number].sa_handler = SIG_DFL;
  return action;
}

bool has_replaced_handler(int signal_number) { return replaced_handler_flags[signal_number]; }

ScopedIgnoredFaults::ScopedIgnoredFaults() {
  for (const int signal_number : {SIGSEGV, SIGBUS}) {
    if (target_actions[signal_number].sa_handler == SIG_IGN)
      libc_sigaction(signal_number, &target_actions[signal_number], nullptr);
  }
}

ScopedIgnoredFaults::~ScopedIgnoredFaults() {
  for (const int signal_number : {SIGSEGV, SIGBUS}) {
    if (target_actions[signal_number].sa_handler == SIG_IGN) install_agent_handler(signal_number);
  }
}

}  // namespace whofreed::agent::hooks
