#include "diagnose/waits/wait_decoder.h"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "diagnose/waits/lock_decoder.h"
#include "diagnose/waits/system_call_decoder.h"
#include "os/signals.h"

namespace whofreed::diagnose {
namespace {

// The only timed wait on the interpreter's static data is for the GIL, and it is retried indefinitely.
bool is_gil_wait(const WaitContext& context, const FutexWait& futex) {
  return futex.has_timeout && context.python_threads.has_interpreter() &&
         context.process.get_heap().get_header().python.module_range.contains(futex.address);
}

// Ignores the handlers that the agent, glibc, CPython and readline install, none of which releases a lock.
bool has_program_signal_handler(const WaitContext& context, const target::ThreadSample& thread) {
  const uint64_t caught_mask =
      thread.caught_signal_mask & ~context.process.get_heap().get_header().termination_signal_mask;
  return std::ranges::any_of(std::views::iota(1, SIGRTMAX + 1), [&](int number) {
    const bool is_glibc_signal = number > SIGSYS && number < SIGRTMIN;
    const bool is_python_signal =
        context.python_threads.has_interpreter() && (number == SIGINT || number == SIGWINCH);
    return ((caught_mask >> (number - 1)) & 1) != 0 && !is_crash_signal(number) && !is_glibc_signal &&
           !is_python_signal;
  });
}

Wait decode_wait(const WaitContext& context, size_t thread_index, std::optional<size_t> gil_owner) {
  const target::ThreadSample& thread = context.threads[thread_index];
  if (thread.state == 'R') return {{WaitType::kRunning}};
  if (thread.state == 'T') return {{WaitType::kStopped}};
  if (!thread.system_call) return {{thread.state == 'D' ? WaitType::kDiskIo : WaitType::kUnknown}};
  const std::optional<FutexWait> futex = decode_futex_wait(thread);
  if (!futex) return {decode_blocking_call(context.process.get_identity(), *thread.system_call)};
  if (is_gil_wait(context, *futex)) {
    Wait wait{.reason = {WaitType::kGil}, .is_blocked_indefinitely = true};
    if (gil_owner && gil_owner != thread_index) wait.owners = {*gil_owner};
    return wait;
  }
  Wait wait = decode_lock_wait(context, thread_index, *futex);
  const bool is_about_to_wake = !futex->has_priority_inheritance() &&
                                context.get_memory().read<uint32_t>(futex->address) != futex->expected_value;
  wait.is_blocked_indefinitely = thread.is_unchanged && !futex->has_timeout && !is_about_to_wake;
  if (futex->is_shared && wait.reason.type != WaitType::kJoin) {
    const target::Mapping* mapping = context.process.get_mappings().find_mapping(futex->address);
    wait.is_process_shared = mapping == nullptr || mapping->shared;
  }
  wait.is_releasable_by_signal =
      wait.is_releasable_by_any_thread && has_program_signal_handler(context, thread);
  wait.is_orphaned = wait.is_orphaned && !wait.is_process_shared;
  return wait;
}

}  // namespace

std::vector<Wait> decode_waits(const WaitContext& context) {
  const std::optional<size_t> gil_owner = context.python_threads.find_gil_owner();
  std::vector<Wait> waits;
  waits.reserve(context.threads.size());
  for (size_t i = 0; i < context.threads.size(); ++i) waits.push_back(decode_wait(context, i, gil_owner));
  return waits;
}

bool is_in_untimed_futex_wait(const target::ThreadSample& thread) {
  const std::optional<FutexWait> futex = decode_futex_wait(thread);
  return futex && !futex->has_timeout;
}

}  // namespace whofreed::diagnose
