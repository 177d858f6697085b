#include "agent/gpu/stack_scrubber.h"

#include <pthread.h>

#include <array>
#include <cstring>

#include "agent/thread/per_thread.h"
#include "arch/fibonacci_hash.h"

namespace whofreed::agent::gpu {
namespace {

// Several times the depth of an operator's dispatch beneath a few nested Python modules.
constexpr size_t kScrubBytes = 64 * kKiB;

struct Scrubber {
  protocol::Range thread_stack;
  protocol::Range scrubbed;  // empty once `words` is half full
  size_t word_count;
  std::array<uintptr_t, 1024> words;  // an open-addressing set

  void on_thread_exit() { thread_stack = scrubbed = {}; }
};
constinit PerThread<Scrubber> scrubbers;
WHOFREED_REGISTER_PER_THREAD(scrubbers);

Scrubber* find_scrubber() {
  ThreadState* thread = current_thread_state;
  return thread == nullptr ? nullptr : &scrubbers.get_state(*thread);
}

protocol::Range read_thread_stack() {
  pthread_attr_t attributes;
  void* start = nullptr;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(start), size};
}

[[gnu::noinline]] uintptr_t zero_own_frame() {
  std::array<std::byte, kScrubBytes> frame;
  explicit_bzero(frame.data(), frame.size());
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - kScrubBytes;
}

}  // namespace

void scrub_stack() {
  Scrubber* scrubber = find_scrubber();
  if (scrubber == nullptr) return;
  if (scrubber->thread_stack.size == 0) scrubber->thread_stack = read_thread_stack();
  scrubber->scrubbed = {};
  // A coroutine's stack has unknown bounds.
  const auto frame_address = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (!scrubber->thread_stack.contains(frame_address) ||
      !scrubber->thread_stack.contains(frame_address - (2 * kScrubBytes))) {
    return;
  }
  if (std::exchange(scrubber->word_count, 0) != 0) scrubber->words.fill(0);
  scrubber->scrubbed = {zero_own_frame(), kScrubBytes};
}

bool is_on_scrubbed_stack(uintptr_t address) {
  const Scrubber* scrubber = find_scrubber();
  return scrubber != nullptr && scrubber->scrubbed.contains(address);
}

bool note_stack_word(uintptr_t word) {
  Scrubber* scrubber = find_scrubber();
  if (scrubber == nullptr || scrubber->scrubbed.size == 0) return false;
  for (size_t index = arch::compute_fibonacci_hash(word) >> 32;; ++index) {
    uintptr_t& entry = scrubber->words[index % scrubber->words.size()];
    if (entry == word) return false;
    if (entry != 0) continue;
    entry = word;
    if (++scrubber->word_count == scrubber->words.size() / 2) scrubber->scrubbed = {};
    return true;
  }
}

}  // namespace whofreed::agent::gpu
