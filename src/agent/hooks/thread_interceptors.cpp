// Intercepts thread creation, so that each thread has its state before it runs.
#include <threads.h>

#include <cerrno>

#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/base/seccomp_filters.h"
#include "agent/hooks/mapping_history.h"
#include "agent/hooks/thread_history.h"
#include "agent/stress/frame_log.h"
#include "agent/thread/delays.h"
#include "agent/thread/per_thread.h"
#include "agent/thread/signal_mask.h"

namespace whofreed::agent::hooks {

namespace {

struct StartRoutine {
  void* (*function)(void*);
  void* argument;
  uint64_t emulated_signal_mask;
  uint64_t seccomp_filter_mask;
};
constinit PerThread<StartRoutine> start_routines;
WHOFREED_REGISTER_PER_THREAD(start_routines);

void* run_thread(void* thread_state) {
  auto& thread = *static_cast<ThreadState*>(thread_state);
  const StartRoutine& routine = start_routines.get_state(thread);
  seccomp::set_thread_filter_mask(routine.seccomp_filter_mask);
  install_thread_state(thread, routine.emulated_signal_mask);
  record_thread_start(thread);
  inject_delay_if_enabled(DelayPoint::kThreadStart, 0);
  return routine.function(routine.argument);
}

// Since glibc 2.32, `attributes` can give the thread a signal mask of its own.
uint64_t get_inherited_mask(const pthread_attr_t* attributes) {
  static constinit NextFunction<int(const pthread_attr_t*, sigset_t*)> get_attribute_mask{
      "pthread_attr_getsigmask_np"};
  const uint64_t emulated_mask = get_emulated_mask();
  sigset_t attribute_mask;
  const bool has_own_mask = emulated_mask != 0 && attributes != nullptr &&
                            get_attribute_mask.resolve_function() != nullptr &&
                            get_attribute_mask(attributes, &attribute_mask) == 0;
  return has_own_mask ? 0 : emulated_mask;
}

}  // namespace

WHOFREED_HOOK int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*routine)(void*),
                                 void* argument) noexcept {
  get_or_create_thread_state();
  is_multithreaded = true;
  if (stress::is_frame_log_enabled()) stress::log_frames(arch::get_caller());
  ThreadState* child = allocate_thread_state();
  if (child == nullptr) return real::pthread_create(handle, attributes, routine, argument);
  start_routines.get_state(*child) = {routine, argument, get_inherited_mask(attributes),
                                      seccomp::get_thread_filter_mask()};
  record_thread_creation(*child,
                         try_capture_call_site(arch::get_caller(), protocol::InterceptedFunction::kUnnamed));
  const int error = real::pthread_create(handle, attributes, run_thread, child);
  if (error != 0) release_thread_state(*child);
  inject_delay_if_enabled(DelayPoint::kThreadCreated, 0);
  return error;
}

// libc's own thrd_create bypasses the interceptor above. thrd_join takes the int from the low half of the
// result.
WHOFREED_HOOK int thrd_create(thrd_t* handle, thrd_start_t routine, void* argument) {
  const int error = pthread_create(
      handle, nullptr, reinterpret_cast<void* (*)(void*)>(reinterpret_cast<uintptr_t>(routine)), argument);
  if (error == 0) return thrd_success;
  return error == ENOMEM ? thrd_nomem : thrd_error;
}

}  // namespace whofreed::agent::hooks
