// Deadlocks on the kind of native lock that argv[1] selects. With a second argument the threads run
// sequentially, and there is no deadlock.
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

namespace {

bool is_sequential = false;
std::mutex first_mutex;
std::mutex second_mutex;
std::shared_mutex rwlock;
std::once_flag once;

void sleep_briefly() { usleep(is_sequential ? 1000 : 200'000); }

void lock_and_unlock(std::mutex& mutex) { const std::scoped_lock guard(mutex); }

void run_concurrently(const std::function<void()>& thread_function,
                      const std::function<void()>& main_function) {
  std::thread thread(thread_function);
  if (is_sequential) thread.join();
  main_function();
  if (!is_sequential) thread.join();
}

// Returns a function that calls `next` with first_mutex locked.
std::function<void()> with_first_mutex(const std::function<void()>& next) {
  return [next] {
    const std::scoped_lock guard(first_mutex);
    sleep_briefly();
    next();
  };
}

void lock_first_after_delay() {
  sleep_briefly();
  lock_and_unlock(first_mutex);
}

int compute_setting() {
  lock_first_after_delay();
  return getpid();
}

int get_setting() {
  static const int value = compute_setting();
  return value;
}

template <class Guard>
void lock_rwlock_then_first() {
  const Guard guard(rwlock);
  lock_first_after_delay();
}

void lock_rwlock_exclusively() { const std::unique_lock guard(rwlock); }

int visit_library(dl_phdr_info* /*library*/, size_t /*size*/, void* should_lock) {
  if (should_lock != nullptr) lock_first_after_delay();
  return 1;
}

void fork_with_mutex_held() {
  std::thread thread(with_first_mutex([] { usleep(400'000); }));
  if (is_sequential) thread.join();
  usleep(100'000);
  if (fork() == 0) {
    lock_and_unlock(first_mutex);
    _exit(0);
  }
  wait(nullptr);
  if (!is_sequential) thread.join();
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::map<std::string, std::function<void()>> kScenarios{
    {"mutex",
     [] {
       run_concurrently(with_first_mutex([] { lock_and_unlock(second_mutex); }), [] {
         const std::scoped_lock guard(second_mutex);
         lock_first_after_delay();
       });
     }},
    {"self_lock", with_first_mutex([] { lock_and_unlock(is_sequential ? second_mutex : first_mutex); })},
    {"writer",
     [] {
       run_concurrently(lock_rwlock_then_first<std::unique_lock<std::shared_mutex>>,
                        with_first_mutex([] { const std::shared_lock guard(rwlock); }));
     }},
    {"reader",
     [] {
       run_concurrently(lock_rwlock_then_first<std::shared_lock<std::shared_mutex>>,
                        with_first_mutex(lock_rwlock_exclusively));
     }},
    {"join", with_first_mutex([] {
       std::thread([] { lock_and_unlock(is_sequential ? second_mutex : first_mutex); }).join();
     })},
    {"once",
     [] {
       run_concurrently([] { std::call_once(once, lock_first_after_delay); },
                        with_first_mutex([] { std::call_once(once, [] {}); }));
     }},
    {"static",
     [] {
       run_concurrently([] { std::printf("%d\n", get_setting() & 0); },
                        with_first_mutex([] { std::printf("%d\n", get_setting() * 0); }));
     }},
    {"loader",
     [] {
       run_concurrently([] { dl_iterate_phdr(visit_library, &first_mutex); },
                        with_first_mutex([] { dl_iterate_phdr(visit_library, nullptr); }));
     }},
    {"stream",
     [] {
       run_concurrently(with_first_mutex([] { std::puts("hello"); }), [] {
         flockfile(stdout);
         lock_first_after_delay();
         funlockfile(stdout);
       });
     }},
    {"fork", fork_with_mutex_held},
};

}  // namespace

int main(int argc, char** argv) {
  is_sequential = argc > 2;
  // A thread that is still running must not hide a cycle among the others.
  std::thread([] {
    while (usleep(10'000) == 0) {
    }
  }).detach();
  kScenarios.at(argv[1])();
}
