// Per-thread state, and the heap in a thread for which no state can be allocated.
#include <cstring>
#include <thread>
#include <utility>

#include "agent/base/pages.h"
#include "agent/heap/heap.h"
#include "agent/heap/memory_usage.h"
#include "agent/thread/per_thread.h"
#include "agent_fixture.h"

namespace whofreed::agent {
namespace {

using ThreadStates = AgentTest;

struct Counters {
  int value;
  int exit_count;

  void on_thread_exit() { ++exit_count; }
};
constinit PerThread<Counters> counters;
WHOFREED_REGISTER_PER_THREAD(counters);

// Makes get_or_create_thread_state return null, by blocking the growth of the states' mapping and claiming
// every reusable state.
class ScopedStateExhaustion {
 public:
  ScopedStateExhaustion() {
    while (!map_fixed(blocking_page_, kPageSize)) blocking_page_ += kHugePageSize;
    // One call examines only a few states, and a joined thread may not have left the kernel yet.
    for (int attempt = 0; attempt < 100; ++attempt, std::this_thread::yield()) {
      // NOLINTNEXTLINE(misc-const-correctness): claimed_states_ needs a pointer to non-const
      while (ThreadState* state = allocate_thread_state()) claimed_states_.push_back(state);
    }
  }
  ~ScopedStateExhaustion() {
    unmap_pages(blocking_page_, kPageSize);
    for (ThreadState* state : claimed_states_) release_thread_state(*state);
    current_thread_state = original_state_;
  }

 private:
  ThreadState* original_state_ = std::exchange(current_thread_state, nullptr);
  uintptr_t blocking_page_ = process.address_map.get_thread_states_address();
  std::vector<ThreadState*> claimed_states_;
};

TEST_F(ThreadStates, GivesEachThreadItsOwnPartAndNotifiesItOfExit) {
  Counters& own_counters = counters.get_state(*get_or_create_thread_state());
  own_counters.value = 1;
  Counters* other_counters = nullptr;
  int initial_exit_count = 0;
  std::jthread([&] {
    other_counters = &counters.get_state(*get_or_create_thread_state());
    other_counters->value = 2;
    initial_exit_count = other_counters->exit_count;
  }).join();
  EXPECT_EQ(own_counters.value, 1);
  EXPECT_EQ(other_counters->exit_count, initial_exit_count + 1);
}

TEST_F(ThreadStates, ReusesStatesOfTerminatedThreads) {
  const size_t initial_count = get_thread_state_count();
  for (int i = 0; i < 100; ++i) std::jthread(get_or_create_thread_state).join();
  EXPECT_LT(get_thread_state_count() - initial_count, 50);
}

TEST_F(ThreadStates, ReallocatesLiveSlotWithoutThreadState) {
  void* block = std::memset(allocate_block(20), 'x', 20);
  const ScopedStateExhaustion exhaustion;
  ASSERT_EQ(get_or_create_thread_state(), nullptr);
  void* new_block = reallocate_block(block, 2000);
  EXPECT_EQ(std::string_view(static_cast<char*>(new_block), 20), std::string(20, 'x'));
  free_block(new_block);
}

TEST_F(ThreadStates, ReportsGrowthWithoutThreadState) {
  constexpr int64_t kGrowthBytes = 64 * protocol::kGiB;
  void* block = allocate_block(2 * kMiB);
  const ScopedStateExhaustion exhaustion;
  heap::memory_usage::add_mapped_bytes(kGrowthBytes);
  void* new_block = reallocate_block(block, 8 * kMiB);
  heap::memory_usage::add_mapped_bytes(-kGrowthBytes);
  EXPECT_EQ(heap::get_usable_size(new_block), 8 * kMiB);
  free_block(new_block);
}

}  // namespace
}  // namespace whofreed::agent
