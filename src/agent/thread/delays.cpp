#include "agent/thread/delays.h"

#include <ctime>
#include <utility>

#include "agent/base/word_hash.h"
#include "agent/thread/thread_state.h"
#include "arch/system_call.h"
#include "protocol/time_budget.h"

namespace whofreed::agent::inline thread {
namespace {

// A sleep lasts kMinSleepNs << n, with n uniform in [0, kSleepExponentCount), because a race window may have
// any length. The kernel's timer slack makes shorter sleeps ineffective.
constexpr int64_t kMinSleepNs = 50'000;
constexpr uint64_t kSleepExponentCount = 9;
// The total sleep time of all threads is limited to half of the elapsed time plus this burst, so the run time
// at most roughly doubles.
constexpr int64_t kSleepBurstNs = 30'000'000;
// Delaying every call site would slow the program uniformly. A race needs only a few slow sites, so each seed
// selects 1 in kSlowSiteSampleRate.
constexpr uint64_t kSlowSiteSampleRate = 8;
// Each seed starves 1 in kStarvedThreadSampleRate threads, which sleep at 1 in kStarvedPointSampleRate delay
// points. This produces a lag between threads that isolated short sleeps do not.
constexpr uint64_t kStarvedThreadSampleRate = 3;
constexpr uint64_t kStarvedPointSampleRate = 16;
// A yielding thread polls `priority_step_count` every kPollInterval. Yielding is limited to 3/4 of its time
// plus kYieldBurstNs, so that it still progresses when a priority thread busy-waits for it.
constexpr timespec kPollInterval{.tv_sec = 0, .tv_nsec = 150'000};
constexpr int64_t kYieldBurstNs = 100'000'000;

// Delays stop once a single thread has run alone for this long, as during a long import: no race is possible.
constexpr int64_t kPeerIdleTimeoutNs = 40'000'000;

// Determines the schedule that each --seed value selects.
constexpr uint64_t kHashSeed = 2;

struct SchedulerState {
  std::atomic<uint16_t> last_thread_number = 0;
  std::atomic<int64_t> last_thread_switch_ns = 0;
  protocol::TimeBudget sleep_budget{{.divisor = 2, .burst_ns = kSleepBurstNs}};
  std::atomic<uint64_t> priority_step_count = 0;
};
constinit SchedulerState scheduler;

struct ThreadSchedule {
  uint64_t random_counter = 0;
  uint64_t observed_step_count = 0;
  protocol::TimeBudget yield_budget{{.divisor = 1, .burst_ns = kYieldBurstNs}};
};
constinit thread_local ThreadSchedule thread_schedule;

uint64_t hash_with_seed(uint64_t first_value, uint64_t second_value) {
  return WordHash(kHashSeed)
             .add_word(process.settings.seed)
             .add_word(first_value)
             .add_word(second_value)
             .add_word(0)
             .get_value() >>
         1;
}

// Priority scheduling as in PCT (probabilistic concurrency testing): sleeps for as long as a priority thread
// increments `priority_step_count`. Returns immediately while the priority threads are blocked.
void yield_to_priority_threads() {
  for (uint64_t step_count = 0; (step_count = scheduler.priority_step_count.load(
                                     std::memory_order_relaxed)) != thread_schedule.observed_step_count;) {
    thread_schedule.observed_step_count = step_count;
    if (!thread_schedule.yield_budget.is_available()) return;
    const int64_t sleep_start_ns = read_clock_ns();
    arch::invoke_system_call(SYS_nanosleep, &kPollInterval, nullptr);
    thread_schedule.yield_budget.consume_time((read_clock_ns() - sleep_start_ns) * 4 / 3);
  }
}

// Hashes only the page offset of `return_address`, which ASLR does not change between runs.
bool should_sleep(DelayPoint point, uintptr_t return_address, uint64_t thread_number, uint64_t random_value) {
  if (point == DelayPoint::kThreadStart || point == DelayPoint::kThreadCreated) return random_value % 2 == 0;
  const uint64_t sample_rate = point == DelayPoint::kCrossThreadFree ? 2 : kSlowSiteSampleRate;
  if (hash_with_seed(return_address % kPageSize, std::to_underlying(point)) % sample_rate == 0)
    return random_value % 4 == 0;
  return hash_with_seed(thread_number, UINT64_MAX) % kStarvedThreadSampleRate == 0 &&
         random_value % kStarvedPointSampleRate == 0;
}

}  // namespace

bool has_active_peer_threads() {
  if (!is_multithreaded.load(std::memory_order_relaxed) || current_thread_state == nullptr) return false;
  const int64_t now_ns = read_clock_ns(CLOCK_MONOTONIC_COARSE);
  if (scheduler.last_thread_number.load(std::memory_order_relaxed) != current_thread_state->number) {
    scheduler.last_thread_number = current_thread_state->number;
    scheduler.last_thread_switch_ns = now_ns;
  }
  return now_ns - scheduler.last_thread_switch_ns < kPeerIdleTimeoutNs;
}

void inject_delay(DelayPoint point, uintptr_t return_address) {
  if (point == DelayPoint::kThreadCreated) scheduler.last_thread_number = 0;
  if (!has_active_peer_threads()) return;
  // Most races involve the main thread and a worker, so half of the seeds prioritize one side:
  // `priority_mode` 1 the main thread, and 3 all other threads.
  if (const uint32_t priority_mode = process.settings.seed % 4;
      priority_mode % 2 == 1 && point != DelayPoint::kThreadStart) {
    if ((current_thread_state->number == 1) == (priority_mode == 1)) {
      scheduler.priority_step_count.store(scheduler.priority_step_count.load(std::memory_order_relaxed) + 1,
                                          std::memory_order_relaxed);
      return;
    }
    yield_to_priority_threads();
  }
  const uint64_t random_value =
      hash_with_seed(current_thread_state->number, ++thread_schedule.random_counter);
  if (!should_sleep(point, return_address, current_thread_state->number, random_value)) return;

  const timespec sleep_duration{.tv_sec = 0,
                                .tv_nsec = kMinSleepNs << ((random_value >> 16) % kSleepExponentCount)};
  if (scheduler.sleep_budget.try_consume_time(sleep_duration.tv_nsec))
    arch::invoke_system_call(SYS_nanosleep, &sleep_duration, nullptr);
}

}  // namespace whofreed::agent::inline thread
