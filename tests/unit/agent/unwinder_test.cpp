// Compares the unwinder and the cached stack capture with glibc's backtrace(), and tests the caches alone.
#include <execinfo.h>

#include <memory>

#include "agent/stacks/capture.h"
#include "agent/stacks/capture_state.h"
#include "agent/stacks/native_unwinder.h"
#include "agent_fixture.h"
#include "random_call_path.h"

namespace whofreed::agent::stacks {
namespace {

using protocol::DepotId;
using Unwinder = AgentTest;

constexpr int kPathCount = 3000;

// NOLINTBEGIN(clang-diagnostic-unknown-attributes): only GCC, which builds the tests, has noipa

// Return the frame ids from their caller outward.
[[gnu::noipa]] std::vector<DepotId> unwind_stack() {
  UnwindRuleCache& cache = capture_states.get_state(*get_or_create_thread_state()).unwind_rule_cache;
  cache.invalidate_if_stale();
  StackTraceCache::Entry unused_entry{};
  NativeUnwinder unwinder(cache, arch::get_caller(), unused_entry);
  std::vector frame_ids{unwinder.get_frame_id()};
  while (unwinder.step_to_caller()) frame_ids.push_back(unwinder.get_frame_id());
  return frame_ids;
}

[[gnu::noipa]] std::vector<DepotId> capture_stack() {
  const CapturedCallSite call_site = capture_call_site(*get_or_create_thread_state(), arch::get_caller(),
                                                       protocol::InterceptedFunction::kMalloc);
  const auto& record = depot::get_record<protocol::NativeStackRecord>(call_site.info.get_native_stack_id());
  const auto* frame_ids = reinterpret_cast<const DepotId*>(&record + 1);
  return {frame_ids, frame_ids + record.frame_count};
}

template <auto kGetFrameIds, size_t kMaxFrameCount>
[[gnu::noipa]] void compare_with_backtrace() {
  std::array<void*, kMaxFrameCount> expected_frames{};
  const size_t expected_count = backtrace(expected_frames.data(), expected_frames.size());
  const std::vector<DepotId> frame_ids = kGetFrameIds();
  ASSERT_EQ(frame_ids.size(), expected_count);
  // The innermost return addresses differ, because they belong to the two calls above.
  for (size_t i = 1; i < expected_count; ++i) {
    const uint64_t offset = depot::get_record<protocol::ReturnAddressRecord>(frame_ids[i]).offset;
    ASSERT_TRUE(random_call_path::is_same_frame(expected_frames.at(i), offset)) << "frame " << i;
  }
}

// NOLINTEND(clang-diagnostic-unknown-attributes)

TEST_F(Unwinder, MatchesBacktraceOnRandomCallPaths) {
  for (int i = 0; i < kPathCount && !HasFailure(); ++i)
    random_call_path::call_through_random_frames(compare_with_backtrace<unwind_stack, 128>);
}

TEST_F(Unwinder, CachedCaptureMatchesBacktraceAcrossInvalidations) {
  process.settings.exact = 1;  // disables the shortening of frequent stacks
  for (int i = 0; i < kPathCount && !HasFailure(); ++i) {
    if (i % 1000 == 0) ++modules::generation;
    random_call_path::call_through_random_frames(compare_with_backtrace<capture_stack, 32>);
  }
}

TEST_F(Unwinder, StopsWithoutFaultOnCorruptStack) {
  const auto cache = std::make_unique<UnwindRuleCache>();
  // A return address in a function that uses a frame pointer, whose saved value is unmapped.
  const uintptr_t return_address = reinterpret_cast<uintptr_t>(&is_readable) + 16;
  StackTraceCache::Entry unused_entry{};
  NativeUnwinder unwinder(*cache, {.sp = to_address(&return_address + 1), .fp = kPageSize}, unused_entry);
  ASSERT_EQ(unwinder.get_rule().get_cfa_base(), UnwindRule::kFpRelative);
  EXPECT_FALSE(unwinder.step_to_caller());
}

TEST_F(Unwinder, RuleCacheAgreesWithDepotForCollidingAddresses) {
  const auto cache = std::make_unique<UnwindRuleCache>();
  std::mt19937 generator(1);
  for (int i = 0; i < 2000; ++i) {
    // Six addresses in libc's code compete for two entries.
    const uintptr_t address =
        reinterpret_cast<uintptr_t>(&qsort) + (generator() % 3 * 4096) + (generator() % 2);
    const UnwindRuleCache::Entry& entry = cache->find_or_load_entry(address);
    const depot::RecordHandle expected = intern_return_address(address);
    ASSERT_TRUE(entry.frame_id != 0 && entry.frame_id == expected.id &&
                entry.rule.get_bits() == expected.payload);
  }
}

// The model's stack id depends on the salt and on the first kDependencyCount words, and not on the last word.
TEST_F(Unwinder, StackTraceCacheNeverReturnsIdOfAnotherStack) {
  constexpr size_t kDependencyCount = 6;
  constexpr uint64_t kCodeAddress = 0x5555'0000'0000;
  constexpr int kLookupCount = 200'000;
  const auto cache = std::make_unique<StackTraceCache>();
  std::array<uint64_t, kDependencyCount + 1> stack{};
  std::mt19937 generator(1);
  int hit_count = 0;
  for (int i = 0; i < kLookupCount; ++i) {
    const uint64_t salt = generator() % 2;
    DepotId expected_id = 1 + salt;
    for (uint64_t& word : stack) word = kCodeAddress + (generator() % 4);
    for (size_t j = 0; j < kDependencyCount; ++j)
      expected_id = (expected_id * 4) + (stack.at(j) - kCodeAddress);
    StackTraceCache::Entry& entry =
        cache->find_or_create_entry({.sp = to_address(&stack[1]), .fp = 0}, 0, salt);
    if (entry.get_stack_id() != 0) {
      ASSERT_EQ(entry.get_stack_id(), expected_id);
      ++hit_count;
      continue;
    }
    for (size_t j = 1; j < kDependencyCount; ++j)
      entry.add_stack_dependency(to_address(&stack.at(j)), stack.at(j));
    entry.set_result(expected_id, {});
  }
  EXPECT_GT(hit_count, kLookupCount / 4);
}

}  // namespace
}  // namespace whofreed::agent::stacks
