// The rate limiter of the agent and the supervisor: a token bucket that limits optional work to a fraction of
// the elapsed time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "protocol/clock.h"

namespace whofreed::protocol {

struct TimeBudgetLimits {
  int64_t divisor;       // the work may take 1 / `divisor` of the elapsed time
  int64_t burst_ns = 0;  // unused time accumulates up to this balance, which is also the initial balance
  int64_t max_delay_ns = INT64_MAX / 2;  // the budget is available again this soon, whatever the cost was
};

// Work is charged after it has run, so the balance can become negative. Updates are not atomic: each racing
// thread may exceed the budget by one `cost_ns`. `ReadClockNs` is a parameter for tests.
template <int64_t (*ReadClockNs)(clockid_t)>
class BasicTimeBudget {
 public:
  constexpr explicit BasicTimeBudget(TimeBudgetLimits limits) : limits_(limits) {}

  // Replaces the divisor and the current balance.
  void reset(int64_t divisor, int64_t balance_ns) {
    limits_.divisor = divisor;
    empty_at_ns_.store(get_time_ns() - (balance_ns * divisor), std::memory_order_relaxed);
  }

  // Returns whether the balance is at least `min_balance_ns`.
  [[nodiscard]] bool is_available(int64_t min_balance_ns = 0) const {
    return min_balance_ns <= limits_.burst_ns &&
           empty_at_ns_.load(std::memory_order_relaxed) <= get_time_ns() - (min_balance_ns * limits_.divisor);
  }

  void consume_time(int64_t cost_ns) {
    const int64_t now_ns = get_time_ns();
    const int64_t base_time_ns =
        std::max(empty_at_ns_.load(std::memory_order_relaxed), now_ns - (limits_.burst_ns * limits_.divisor));
    empty_at_ns_.store(std::min(base_time_ns + (cost_ns * limits_.divisor), now_ns + limits_.max_delay_ns),
                       std::memory_order_relaxed);
  }

  // Consumes `cost_ns`, a cost known in advance. Returns false, and consumes nothing, if the budget is
  // exhausted.
  bool try_consume_time(int64_t cost_ns) {
    if (!is_available()) return false;
    consume_time(cost_ns);
    return true;
  }

  // Consumes from `budget` the time that passes on `clock_id` between construction and destruction.
  class ScopedTimer {
   public:
    ScopedTimer(BasicTimeBudget& budget, clockid_t clock_id) : budget_(budget), clock_id_(clock_id) {}
    ~ScopedTimer() { budget_.consume_time(get_elapsed_ns()); }
    ScopedTimer(const ScopedTimer&) = delete;
    ScopedTimer& operator=(const ScopedTimer&) = delete;

    [[nodiscard]] int64_t get_elapsed_ns() const { return ReadClockNs(clock_id_) - start_ns_; }

   private:
    BasicTimeBudget& budget_;
    clockid_t clock_id_;
    int64_t start_ns_ = ReadClockNs(clock_id_);
  };

 private:
  // The agent's allocator queries budgets, and the coarse clock is several times cheaper to read.
  static int64_t get_time_ns() { return ReadClockNs(CLOCK_MONOTONIC_COARSE); }

  TimeBudgetLimits limits_;
  std::atomic<int64_t> empty_at_ns_ = INT64_MIN;  // the time at which the balance is, or was, zero
};

using TimeBudget = BasicTimeBudget<read_clock_ns>;

}  // namespace whofreed::protocol
