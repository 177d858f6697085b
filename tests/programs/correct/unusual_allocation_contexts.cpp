// Allocates before main, in exiting threads, on minimal and coroutine stacks, after vfork, and in a process
// that has closed its descriptors and changed its working directory.
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

size_t allocate_strings(size_t string_count) {
  std::vector<std::string> words(string_count);
  for (size_t i = 0; i < string_count; ++i) words[i].assign(20 + (i * 37 % 90'000), 'x');
  return words.back().size();
}

size_t preinit_result = 0;
void run_preinit() { preinit_result = allocate_strings(50); }
[[gnu::used, gnu::section(".preinit_array")]] void (*const kPreinitFunction)() = run_preinit;

struct ThreadExitAllocator {
  ThreadExitAllocator() = default;
  ThreadExitAllocator(const ThreadExitAllocator&) = delete;
  ThreadExitAllocator& operator=(const ThreadExitAllocator&) = delete;
  ~ThreadExitAllocator() { std::printf("%zu\n", allocate_strings(9)); }
};

pthread_key_t key;

// Sets the value again, so that this destructor also runs after every other key's destructor.
void destroy_key_value(void* value) {
  allocate_strings(5);
  pthread_setspecific(key, value);
}

void* run_on_small_stack(void* value) {
  thread_local const ThreadExitAllocator kExitAllocator;
  pthread_setspecific(key, value);
  allocate_strings(3000);
  return nullptr;
}

ucontext_t scheduler;
ucontext_t coroutine;

void run_coroutine() {
  for (int iteration = 0; iteration < 3; ++iteration) {
    std::printf("%zu\n", allocate_strings(100));
    swapcontext(&coroutine, &scheduler);
  }
}

}  // namespace

int main() {
  closefrom(STDERR_FILENO + 1);
  std::printf("%zu %d\n", preinit_result, chdir("/"));

  pthread_key_create(&key, destroy_key_value);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  for (int i = 0; i < 4; ++i) {
    pthread_t thread = 0;
    pthread_create(&thread, &attributes, run_on_small_stack, &key);
    pthread_join(thread, nullptr);
  }

  // The coroutine migrates to another thread, and its stack is freed while it is suspended.
  std::vector<char> stack(16'384);
  getcontext(&coroutine);
  coroutine.uc_stack = {stack.data(), 0, stack.size()};
  makecontext(&coroutine, run_coroutine, 0);
  swapcontext(&scheduler, &coroutine);
  std::thread([] { swapcontext(&scheduler, &coroutine); }).join();

  std::fflush(stdout);
  if (vfork() == 0) {  // NOLINT(*.vfork,bugprone-unsafe-functions): that is the test
    execl("/bin/echo", "echo", "child", nullptr);
    _exit(1);
  }
  wait(nullptr);
  std::printf("%zu\n", allocate_strings(100));
}
