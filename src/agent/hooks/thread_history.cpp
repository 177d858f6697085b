#include "agent/hooks/thread_history.h"

#include <pthread.h>

#include <utility>

#include "agent/hooks/mapping_history.h"
#include "agent/thread/per_thread.h"

namespace whofreed::agent::hooks {
namespace {

struct ThreadLiveness {
  bool is_running;

  void on_thread_exit() { is_running = false; }
};
constinit PerThread<ThreadLiveness> thread_liveness;
WHOFREED_REGISTER_PER_THREAD(thread_liveness);

constinit thread_local protocol::CallSiteInfo pending_fork_site;

// Runs in the parent, because a stack capture can take an interpreter lock that another thread holds.
void capture_fork_site() {
  pending_fork_site = is_multithreaded
                          ? try_capture_call_site(arch::get_caller(), protocol::InterceptedFunction::kUnnamed)
                          : protocol::CallSiteInfo();
}

void record_lost_threads() {
  for (size_t i = 0; i < get_thread_state_count(); ++i) {
    ThreadState& thread = get_thread_state(i);
    if (&thread != current_thread_state && std::exchange(thread_liveness.get_state(thread).is_running, false))
      get_process_state().thread_histories[thread.number].fork_site = pending_fork_site;
  }
}

// Prepare handlers run in reverse order of registration, so capture_fork_site precedes the handler that
// acquires the agent's locks.
[[gnu::constructor]] void start_thread_history() {
  ThreadState* main_thread = get_or_create_thread_state();
  if (main_thread == nullptr) return;
  record_thread_creation(*main_thread, {});
  record_thread_start(*main_thread);
  pthread_atfork(capture_fork_site, nullptr, record_lost_threads);
}

}  // namespace

void record_thread_creation(ThreadState& thread, protocol::CallSiteInfo creation_site) {
  thread_liveness.get_state(thread).is_running = true;
  get_process_state().thread_histories[thread.number] = {.creation_site = creation_site};
}

void record_thread_start(const ThreadState& thread) {
  get_process_state().thread_histories[thread.number].pthread_address = pthread_self();
}

}  // namespace whofreed::agent::hooks
