// Aborts in the way that argv[1] selects.
#include <sys/resource.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kChunkBytes = size_t{8} << 20;

[[gnu::noinline]] void parse_input() { throw std::invalid_argument("no"); }

[[gnu::noinline]] void* allocate_or_abort(size_t bytes) {
  void* block = std::malloc(bytes);
  if (block == nullptr) std::abort();
  return block;
}

[[gnu::noinline]] bool can_allocate(size_t bytes) {
  void* volatile block = std::malloc(bytes);
  std::free(block);
  return block != nullptr;
}

[[gnu::noinline]] void fill_cache() {
  const rlimit limit{size_t{512} << 20, size_t{512} << 20};
  setrlimit(RLIMIT_AS, &limit);
  for (std::vector<std::string> cache;;) cache.emplace_back(kChunkBytes, 'x');
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the uncaught exception is deliberate
int main(int argc, char** argv) {
  const std::string scenario = argv[1];
  const size_t oversized_bytes = size_t{1} << (44 + argc);
  if (scenario == "throw") parse_input();
  if (scenario == "rethrow") std::async(std::launch::async, parse_input).get();
  if (scenario == "terminate") const std::thread unjoined_thread([] {});
  if (scenario == "bad_alloc") fill_cache();
  if (scenario == "allocation_failure") std::printf("%p\n", allocate_or_abort(oversized_bytes));
  if (scenario == "handled_allocation_failure" && !can_allocate(oversized_bytes)) std::abort();
  assert(scenario != "assert");
}
