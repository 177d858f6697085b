// Small blocks: size classes, the quarantine, poisoning and recovery.
#include "agent/heap/slots.h"

#include "agent/heap/heap.h"
#include "agent/heap/recovery.h"
#include "agent_fixture.h"

namespace whofreed::agent::heap {
namespace {

using protocol::MessageType;
using protocol::PointerTag;
using Slots = AgentTest;

TEST(SizeClasses, SelectsSmallestSlotWithCapacityForBlockAndCanary) {
  for (size_t bytes = 0; bytes <= kMaxSlotPayloadBytes; ++bytes) {
    const size_t size_class = get_size_class(bytes);
    ASSERT_GE(kSlotSizes.at(size_class), bytes + kCanaryBytes);
    ASSERT_TRUE(size_class == 0 || kSlotSizes.at(size_class - 1) < bytes + kCanaryBytes);
    ASSERT_EQ(kSlotSizes.at(get_aligned_size_class(bytes, kPageSize)) % kPageSize, 0);
  }
}

// Allocates and frees blocks of `bytes` until one has the address of `freed_block`. Returns the bytes freed.
size_t free_until_reused(const void* freed_block, size_t bytes) {
  for (size_t freed_bytes = 0; freed_bytes < 256 * kMiB;
       freed_bytes += kSlotSizes.at(get_size_class(bytes))) {
    void* block = allocate_block(bytes);
    free_block(block);
    if (block == freed_block) return freed_bytes;
  }
  ADD_FAILURE() << "the block was never reused";
  return 0;
}

TEST_F(Slots, FindsSlotFromFirstAndLastByteInEverySizeClass) {
  for (const size_t slot_size : kSlotSizes) {
    void* block = allocate_block(slot_size - kCanaryBytes);
    const uintptr_t canary_address = to_address(block) + slot_size - kCanaryBytes;
    EXPECT_EQ(slots::find_slot(to_address(block)).get_start(), to_address(block));
    EXPECT_EQ(slots::find_slot(to_address(block) + slot_size - 1).get_start(), to_address(block));
    EXPECT_EQ(*reinterpret_cast<uint64_t*>(canary_address),
              protocol::Canary(canary_address + kCanaryBytes).get_word(canary_address));
    free_block(block);
  }
}

TEST_F(Slots, QuarantinesFreedSlotForEightMegabytesOfFrees) {
  for (const size_t bytes : {200, 3000, 40'000}) {
    void* block = allocate_block(bytes);
    free_block(block);
    EXPECT_GE(free_until_reused(block, bytes), (8 * kMiB) - (128 * kKiB)) << bytes;
  }
}

TEST_F(Slots, ReusesExpiredSpansForOtherSizeClasses) {
  const uint64_t initial_bytes = process.state_header->used_slot_bytes;
  // Without reuse between classes, each of these eight would keep its own 16 MB quarantine.
  for (size_t bytes = 8 * kKiB; bytes < 32 * kKiB; bytes += 3 * kKiB) {
    for (size_t freed_bytes = 0; freed_bytes < 32 * kMiB; freed_bytes += bytes)
      free_block(allocate_block(bytes));
  }
  EXPECT_LT(process.state_header->used_slot_bytes - initial_bytes, 48 * kMiB);
}

TEST_F(Slots, FillsNewBlockWithWordsThatEncodeTheirOffset) {
  process.settings.poisons_at_once = 1;
  auto* words = static_cast<uint64_t*>(allocate_block(10 * kWordSize));
  for (size_t i = 0; i < 10; ++i) {
    const protocol::FillPattern pattern(words[i]);
    EXPECT_TRUE(pattern.is_valid() &&
                pattern.matches(find_live_block(to_address(words)).metadata->allocation_site));
    EXPECT_EQ(pattern.get_offset(), i * kWordSize);
  }
  free_block(words);
}

TEST_F(Slots, TagsOnlyPointersOnFreeAndRecoveryRemovesTags) {
  auto* words = static_cast<uint64_t*>(allocate_block(4 * kWordSize));
  const std::array<uint64_t, 4> contents{to_address(words), 4'200'000, std::bit_cast<uint64_t>(1.5), 0};
  std::ranges::copy(contents, words);
  free_block(words);
  EXPECT_EQ(words[0], contents[0] | PointerTag::from_block_address(to_address(words)).get_bits());
  EXPECT_FALSE(is_readable(reinterpret_cast<void*>(words[0])));
  EXPECT_TRUE(std::equal(words + 1, words + 4, contents.begin() + 1));
  EXPECT_EQ(recovery::restore_block(to_address(words + 1)), 3 * kWordSize);
  EXPECT_TRUE(std::equal(words, words + 4, contents.begin()));
}

TEST_F(Slots, ReportsWriteAfterFreeOnceAtReuseOrAtExit) {
  for (const bool is_reused : {true, false}) {
    auto* block = static_cast<char*>(allocate_block(3000));
    free_block(block);
    block[100] ^= 1;
    if (is_reused) free_until_reused(block, 3000);
    check_quarantine_at_exit();
    check_quarantine_at_exit();
    const std::vector findings = take_findings();
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ(findings[0].type, MessageType::kChecksumMismatch);
    EXPECT_EQ(findings[0].address, to_address(block));
  }
}

TEST_F(Slots, TagsPointerAfterHeadOnlyWhenItsSizeIsAllocatedAgain) {
  auto* words = static_cast<uint64_t*>(allocate_block(5 * kWordSize));
  words[3] = to_address(words);
  free_block(words);
  free_block(allocate_block(500));
  EXPECT_EQ(words[3], to_address(words));
  void* next_block = allocate_block(5 * kWordSize);
  EXPECT_TRUE(poisoning::is_tagged_pointer(words[3]));
  free_block(next_block);
}

TEST_F(Slots, TagsLongBurstOfFreesOnceItsMemoryWouldBeReused) {
  std::vector<uint64_t*> blocks(20'000);
  for (uint64_t*& block : blocks) {
    block = static_cast<uint64_t*>(allocate_block(5 * kWordSize));
    block[3] = to_address(block);
  }
  const auto count_tagged_blocks = [&] {
    return std::ranges::count_if(
        blocks, [](const uint64_t* block) { return poisoning::is_tagged_pointer(block[3]); });
  };
  std::ranges::for_each(blocks, free_block);
  EXPECT_EQ(count_tagged_blocks(), 0);
  // Earlier tests may have left untagged slots, which take their share of these allocations.
  std::vector<void*> new_blocks(400'000);
  for (void*& block : new_blocks) block = allocate_block(5 * kWordSize);
  EXPECT_EQ(count_tagged_blocks(), blocks.size());
  std::ranges::for_each(new_blocks, free_block);
}

TEST_F(Slots, ReportsEachSingleByteOutsideBlockOnce) {
  for (const size_t bytes : {0, 1, 7, 20, 24, 100, 1000, 5000, 100'000}) {
    for (const ptrdiff_t offset :
         {ptrdiff_t{-1}, static_cast<ptrdiff_t>(bytes), static_cast<ptrdiff_t>(bytes + 7)}) {
      auto* block = static_cast<char*>(allocate_block(bytes));
      block[offset] = 0;
      check_quarantine_at_exit();
      free_block(block);
      const std::vector findings = take_findings();
      ASSERT_EQ(findings.size(), 1) << bytes << " " << offset;
      EXPECT_EQ(findings[0].type, MessageType::kCanaryMismatch);
    }
  }
}

TEST_F(Slots, ReportsInteriorPointerAndSecondFree) {
  auto* block = static_cast<char*>(allocate_block(64));
  for (char* pointer : {block + 16, block, block}) free_block(pointer);
  const std::vector findings = take_findings();
  ASSERT_EQ(findings.size(), 2);
  EXPECT_TRUE(findings[0].type == MessageType::kInvalidFree && findings[0].address == to_address(block + 16));
  EXPECT_TRUE(findings[1].type == MessageType::kInvalidFree && findings[1].address == to_address(block));
  EXPECT_EQ(findings[1].get_name(), "free");
}

TEST_F(Slots, FreesLiveBlockThroughTaggedPointerAfterReportingIt) {
  void* member = allocate_block(64);
  auto* owner = static_cast<void**>(allocate_block(sizeof member));
  *owner = member;
  free_block(owner);
  free_block(*owner);
  EXPECT_EQ(take_findings().size(), 1);
  EXPECT_FALSE(is_live_block_start(member));
}

}  // namespace
}  // namespace whofreed::agent::heap
