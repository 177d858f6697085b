#include "agent/stress/finalizers.h"

#include <pthread.h>

#include <utility>

#include "agent/base/got_patcher.h"
#include "agent/base/lock.h"
#include "agent/thread/runtime.h"
#include "arch/system_call.h"
#include "protocol/time_budget.h"

namespace whofreed::agent::stress {
namespace {

// Long enough to wake one or two threads and finalize a small young generation. A thread sleeps for at most
// half of the elapsed time.
constexpr timespec kSleepDuration{.tv_sec = 0, .tv_nsec = 1'000'000};

struct WakeupState {
  bool is_pending = false;
  protocol::TimeBudget sleep_budget{{.divisor = 2, .burst_ns = 10'000'000}};
};
constinit thread_local WakeupState wakeup;

template <auto kOriginal, class... Arguments>
int call_and_record_wakeup(Arguments... arguments) {
  const int result = kOriginal(arguments...);
  wakeup.is_pending = true;
  return result;
}

uintptr_t redirect_condition_call(const ElfImage& /*image*/, const ImportEntry& import) {
  const std::string_view name = import.name;
  if (name == "pthread_cond_signal")
    return reinterpret_cast<uintptr_t>(&call_and_record_wakeup<pthread_cond_signal, pthread_cond_t*>);
  if (name == "pthread_cond_broadcast")
    return reinterpret_cast<uintptr_t>(&call_and_record_wakeup<pthread_cond_broadcast, pthread_cond_t*>);
  return name == "pthread_cond_wait"
             ? reinterpret_cast<uintptr_t>(
                   &call_and_record_wakeup<pthread_cond_wait, pthread_cond_t*, pthread_mutex_t*>)
             : 0;
}

}  // namespace

void install_wakeup_hooks(const ElfImage& runtime_image) {
  if (process.settings.collections == 0) return;
  const Lock lock(LockId::kImports);
  redirect_imports(runtime_image, redirect_condition_call);
}

void sleep_after_wakeup() {
  if (std::exchange(wakeup.is_pending, false) && !runtime::is_finalizer_thread() &&
      wakeup.sleep_budget.try_consume_time(kSleepDuration.tv_nsec))
    arch::invoke_system_call(SYS_nanosleep, &kSleepDuration, nullptr);
}

}  // namespace whofreed::agent::stress
