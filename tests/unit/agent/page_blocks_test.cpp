// Blocks with their own pages: the guarded pool and the large allocator.
#include <cerrno>
#include <csignal>
#include <cstring>

#include "agent/heap/end_guards.h"
#include "agent/heap/heap.h"
#include "agent/heap/page_block_observer.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/recovery.h"
#include "agent_fixture.h"

namespace whofreed::agent::heap {
namespace {

using protocol::GuardMethod;
using protocol::PageRecord;
using PageBlocks = AgentTest;

std::atomic<uintptr_t> last_allocated_start = 0;
std::atomic<uintptr_t> last_released_start = 0;
constexpr PageBlockObserver kObserver{
    .on_allocate = [](PageRecord& record, stacks::SamplingPriority) { last_allocated_start = record.start; },
    .before_release = [](PageRecord& record) { last_released_start = record.start; }};
WHOFREED_REGISTER_PAGE_BLOCK_OBSERVER(kObserver);

void enable_guards(GuardMethod method) {
  process.settings.exact = 1;
  process.settings.guard_method = method;
}

TEST_F(PageBlocks, FreedBlockFaultsUntilItIsRestoredWithItsContents) {
  for (const GuardMethod method : {GuardMethod::kAuto, GuardMethod::kMprotect}) {
    enable_guards(method);
    for (const size_t bytes : {size_t{1}, kPageSize, 60 * kKiB, kMiB}) {
      auto* block = static_cast<char*>(std::memset(allocate_block(bytes), 'x', bytes));
      free_block(block);
      EXPECT_FALSE(is_readable(block) || is_readable(block + bytes - 1)) << bytes;
      EXPECT_FALSE(recovery::is_freed_and_accessible(to_address(block)));
      ASSERT_EQ(recovery::restore_block(to_address(block)), bytes);
      EXPECT_TRUE(std::string_view(block, bytes) == std::string(bytes, 'x')) << bytes;
    }
  }
}

TEST_F(PageBlocks, TerminatesInsteadOfRestoringOnceCopyRingHasWrapped) {
  constexpr size_t kBytes = 50 * kKiB;
  enable_guards(GuardMethod::kAuto);
  void* block = allocate_block(kBytes);
  free_block(block);
  for (size_t i = 0; i <= process.state_header->copy_ring_bytes / kBytes; ++i)
    free_block(allocate_block(kBytes));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(recovery::restore_block(to_address(block)), testing::KilledBySignal(SIGABRT), "");
}

TEST_F(PageBlocks, FirstAlignedAddressAfterBlockFaultsUntilItsGuardIsRemoved) {
  for (const GuardMethod method : {GuardMethod::kAuto, GuardMethod::kMprotect}) {
    enable_guards(method);
    for (const size_t bytes : {size_t{16}, kPageSize, 60 * kKiB, kMiB, 40 * kMiB}) {
      auto* block = static_cast<char*>(allocate_block(bytes));
      EXPECT_FALSE(is_readable(block + bytes)) << bytes;
      end_guards::remove_guard(*page_slots::find_record(to_address(block)));
      EXPECT_TRUE(is_readable(block + bytes)) << bytes;
      free_block(block);
    }
  }
}

TEST_F(PageBlocks, UsesSlotWhenGuardPageLimitIsReached) {
  enable_guards(GuardMethod::kAuto);
  process.settings.max_guard_pages = 0;
  void* block = allocate_block(100);
  EXPECT_EQ(page_slots::find_record(to_address(block)), nullptr);
  EXPECT_TRUE(is_live_block_start(block));
  free_block(block);
}

TEST_F(PageBlocks, ReportsWriteToUnprotectedLargeBlock) {
  auto* block = static_cast<char*>(allocate_block(100 * kKiB));
  free_block(block);
  block[8] ^= 1;
  check_quarantine_at_exit();
  const std::vector findings = take_findings();
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].address, to_address(block));
}

TEST_F(PageBlocks, UnmapsBlockThatExceedsQuarantineLimit) {
  void* block = allocate_block(64 * kMiB);
  free_block(block);
  EXPECT_EQ(page_slots::get_state(*page_slots::find_record(to_address(block))),
            protocol::PageState::kDecommitted);
  EXPECT_FALSE(is_readable(block));
}

TEST_F(PageBlocks, RemappingReallocKeepsContentsAndRecordsTheFree) {
  auto* block = static_cast<char*>(allocate_block(2 * kMiB));
  block[kMiB] = 'x';
  fake_runtime_context = protocol::context::kCollecting;
  auto* new_block = static_cast<char*>(reallocate_block(block, 8 * kMiB));
  EXPECT_EQ(new_block[kMiB], 'x');
  EXPECT_FALSE(is_readable(block));
  const protocol::AllocationMetadata& metadata = page_slots::find_record(to_address(block))->metadata;
  EXPECT_NE(metadata.free_site.get_native_stack_id(), 0);
  EXPECT_EQ(metadata.context, protocol::context::kCollecting);
  free_block(new_block);
}

TEST_F(PageBlocks, FailedReallocLeavesBlockLiveAndUnchanged) {
  void* block = allocate_block(2 * kMiB);
  fake_runtime_context = protocol::context::kCollecting;
  EXPECT_EQ(reallocate_block(block, SIZE_MAX / 2), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  ASSERT_TRUE(is_live_block_start(block));
  EXPECT_EQ(find_live_block(to_address(block)).metadata->context, 0);
  free_block(block);
}

TEST_F(PageBlocks, NotifiesObserverOfAllocationAndRelease) {
  last_allocated_start = last_released_start = 0;
  void* block = allocate_block(kMiB);
  EXPECT_EQ(last_allocated_start, to_address(block));
  EXPECT_EQ(last_released_start, 0);
  free_block(block);
  EXPECT_EQ(last_released_start, to_address(block));
}

}  // namespace
}  // namespace whofreed::agent::heap
