// Checks the quarantine, requests the leak check and notifies the supervisor on each normal exit, including
// those that skip destructors.
#include <cstdlib>
#include <utility>

#include "agent/base/real.h"
#include "agent/base/seccomp_filters.h"
#include "agent/base/signals.h"
#include "agent/heap/heap.h"
#include "agent/heap/lifetime_observer.h"
#include "agent/thread/leak_check.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::hooks {
namespace {

// As a destructor, this runs after the program's atexit handlers and static destructors.
[[gnu::destructor]] void prepare_exit() {
  heap::flush_lifetime_observers();
  if (!heap::check_quarantine_at_exit()) terminate_with_signal(SIGABRT);
  request_leak_check();
  supervisor_client::send_exit_notification();
}

[[noreturn]] void exit_process(int status) {
  prepare_exit();
  const seccomp::ScopedVforkFilterRemoval filter_removal;
  real::_exit(status);
  std::unreachable();
}

}  // namespace

WHOFREED_HOOK void _exit(int status) { exit_process(status); }
WHOFREED_HOOK void _Exit(int status) noexcept { exit_process(status); }

}  // namespace whofreed::agent::hooks
