#include "protocol/time_budget.h"

#include <gtest/gtest.h>

namespace whofreed::protocol {
namespace {

int64_t fake_time_ns = 1'000'000;
int64_t read_fake_clock_ns(clockid_t /*clock_id*/) { return fake_time_ns; }
using FakeClockBudget = BasicTimeBudget<read_fake_clock_ns>;

TEST(TimeBudget, DelaysWorkByCostTimesDivisor) {
  FakeClockBudget budget({.divisor = 10});
  EXPECT_TRUE(budget.try_consume_time(7));
  fake_time_ns += 69;
  EXPECT_FALSE(budget.try_consume_time(7));
  fake_time_ns += 1;
  EXPECT_TRUE(budget.is_available());
}

TEST(TimeBudget, AccumulatesUnusedTimeUpToBurst) {
  FakeClockBudget budget({.divisor = 10, .burst_ns = 50});
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(budget.is_available(50));
    EXPECT_FALSE(budget.is_available(51));
    int accepted_count = 0;
    while (budget.try_consume_time(10)) ++accepted_count;
    EXPECT_EQ(accepted_count, 6);  // the last one starts from a zero balance
    fake_time_ns += 1'000'000;
  }
}

TEST(TimeBudget, LimitsDelayToMaximum) {
  FakeClockBudget budget({.divisor = 200, .max_delay_ns = 500});
  budget.consume_time(1000);
  fake_time_ns += 499;
  EXPECT_FALSE(budget.is_available());
  fake_time_ns += 1;
  EXPECT_TRUE(budget.is_available());
}

TEST(TimeBudget, ResetReplacesDivisorAndBalance) {
  FakeClockBudget budget({.divisor = 100, .burst_ns = 1000});
  budget.reset(10, 20);
  EXPECT_TRUE(budget.is_available(20));
  EXPECT_FALSE(budget.is_available(21));
  fake_time_ns += 10;
  EXPECT_TRUE(budget.is_available(21));
}

TEST(TimeBudget, ScopedTimerConsumesElapsedTime) {
  FakeClockBudget budget({.divisor = 10});
  {
    const FakeClockBudget::ScopedTimer timer(budget, CLOCK_MONOTONIC);
    fake_time_ns += 3;
  }
  fake_time_ns += 29;
  EXPECT_FALSE(budget.is_available());
  fake_time_ns += 1;
  EXPECT_TRUE(budget.is_available());
}

}  // namespace
}  // namespace whofreed::protocol
