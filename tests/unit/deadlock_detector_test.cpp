#include "diagnose/waits/deadlock_detector.h"

#include <gmock/gmock.h>

#include <random>

namespace whofreed {
namespace {

using diagnose::DeadlockCheckMode;
using diagnose::Wait;
using diagnose::WaitType;
using testing::ElementsAre;

Wait make_lock_wait(std::vector<size_t> owners) {
  return {.reason = {WaitType::kMutex}, .owners = std::move(owners), .is_blocked_indefinitely = true};
}

auto detect_deadlock(const std::vector<Wait>& waits, DeadlockCheckMode check_mode,
                     bool is_native_callback = false) {
  return diagnose::find_deadlock(waits, check_mode, [&](size_t) { return is_native_callback; });
}

TEST(DeadlockDetector, ExcludesUninvolvedThreadsFromCycle) {
  EXPECT_THAT(detect_deadlock(
                  {make_lock_wait({1}), make_lock_wait({3, 2}), make_lock_wait({1}), {{WaitType::kRunning}}},
                  DeadlockCheckMode::kPolling)
                  .value()
                  .thread_indices,
              ElementsAre(1, 2));
}

TEST(DeadlockDetector, ReportsCycleWithUnconfirmedOwnerOnlyAfterTimeout) {
  std::vector<Wait> waits{make_lock_wait({1}), make_lock_wait({0}), {{WaitType::kSleep}}};
  waits[0].is_owner_confirmed = false;
  EXPECT_FALSE(detect_deadlock(waits, DeadlockCheckMode::kPolling));
  EXPECT_TRUE(detect_deadlock(waits, DeadlockCheckMode::kAfterTimeout));
}

TEST(DeadlockDetector, ReportsLockWithoutOwnerOnlyInsideCallback) {
  EXPECT_FALSE(detect_deadlock({make_lock_wait({}), {{WaitType::kSleep}}}, DeadlockCheckMode::kAfterTimeout));
  EXPECT_TRUE(
      detect_deadlock({make_lock_wait({}), {{WaitType::kSleep}}}, DeadlockCheckMode::kAfterTimeout, true));
  EXPECT_FALSE(
      detect_deadlock({make_lock_wait({}), {{WaitType::kRunning}}}, DeadlockCheckMode::kAfterTimeout, true));
}

TEST(DeadlockDetector, FindsNothingIfEveryWaitChainEndsAtUnblockedThread) {
  std::mt19937 generator(1);
  for (int iteration = 0; iteration < 2000; ++iteration) {
    std::vector<Wait> waits{Wait{{iteration % 2 == 0 ? WaitType::kRunning : WaitType::kSleep}}};
    while (waits.size() < 12)
      waits.push_back(make_lock_wait({generator() % waits.size(), generator() % waits.size()}));
    ASSERT_FALSE(detect_deadlock(waits, DeadlockCheckMode::kAfterTimeout, true));
    waits[0] = make_lock_wait({waits.size() - 1});
    ASSERT_TRUE(detect_deadlock(waits, DeadlockCheckMode::kPolling).value().is_cycle);
  }
}

}  // namespace
}  // namespace whofreed
