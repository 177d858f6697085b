#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "gpu/lifetime_checker.h"

namespace whofreed::gpu {
namespace {

using protocol::GpuMemory;
using protocol::GpuPointer;
using protocol::GpuRecord;
using protocol::PointerSource;
using testing::ElementsAre;
using testing::IsEmpty;
using enum protocol::GpuRecordType;
using enum ViolationType;

constexpr uint64_t kMain = 0x100;
constexpr uint64_t kSide = 0x200;
constexpr uint64_t kEvent = 0x300;
constexpr uint64_t kGraph = 0x400;
constexpr uint64_t kSegment = 0x10'0000;
constexpr uint64_t kBlockSize = 0x1000;
constexpr uint64_t kFirst = kSegment;
constexpr uint64_t kSecond = kFirst + kBlockSize;

class GpuLifetimes : public testing::Test {
 public:
  GpuLifetimes() {
    checker.apply({.type = kAllocate, .handle = kSegment, .size = 16 * kBlockSize});
    checker.apply({.type = kCreateEvent, .handle = kEvent});
  }

  void allocate(uint64_t address, uint64_t size = kBlockSize) {
    checker.apply({.type = kAllocate, .memory = memory, .handle = address, .size = size});
  }
  void deallocate(uint64_t address) { checker.apply({.type = kFree, .memory = memory, .handle = address}); }
  void launch(uint64_t stream, std::initializer_list<uint64_t> addresses,
              PointerSource source = PointerSource::kParameter) {
    std::vector<GpuPointer> pointers;
    for (const uint64_t address : addresses) pointers.push_back({.address = address, .source = source});
    checker.apply({.type = kSubmit, .stream = stream}, pointers);
  }
  void wait_stream(uint64_t waiter, uint64_t source) {
    checker.apply({.type = kRecordEvent, .stream = source, .handle = kEvent});
    checker.apply({.type = kWaitEvent, .stream = waiter, .handle = kEvent});
  }
  void free_while_queued() {
    allocate(kFirst);
    launch(kSide, {kFirst});
    deallocate(kFirst);
  }
  std::vector<ViolationType> take_types() {
    return checker.take_violations() | std::views::transform(&Violation::type) |
           std::ranges::to<std::vector>();
  }

  LifetimeChecker checker;
  GpuMemory memory = GpuMemory::kDevicePool;
};

TEST_F(GpuLifetimes, ReportsUnorderedReuseAtItsFirstUse) {
  free_while_queued();
  allocate(kFirst);
  EXPECT_THAT(take_types(), IsEmpty());
  launch(kMain, {kFirst});
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), ElementsAre(kFreedWhileQueued));
}

TEST_F(GpuLifetimes, AcceptsWaitBetweenReuseAndFirstUse) {
  free_while_queued();
  allocate(kFirst);
  wait_stream(kMain, kSide);
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), IsEmpty());
}

TEST_F(GpuLifetimes, PassesHazardThroughUnusedBlockToOverlappingPartOnly) {
  free_while_queued();
  allocate(kFirst, 2 * kBlockSize);
  deallocate(kFirst);
  allocate(kSecond);
  launch(kMain, {kSecond});
  EXPECT_THAT(take_types(), IsEmpty());
  allocate(kFirst, kBlockSize / 2);
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), ElementsAre(kFreedWhileQueued));
}

TEST_F(GpuLifetimes, TreatsUnknownEventAsGapAndNotAsViolation) {
  free_while_queued();
  checker.apply({.type = kWaitEvent, .stream = kMain, .handle = kEvent + 8});
  allocate(kFirst);
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), IsEmpty());
  EXPECT_THAT(checker.get_gaps(), ElementsAre(Gap{ModelGap::kUnknownEvent}));
}

TEST_F(GpuLifetimes, KeepsHazardAndFreedBlockAcrossDisplacement) {
  free_while_queued();
  allocate(kFirst);
  allocate(kSecond);
  checker.apply({.type = kDisplace, .handle = kFirst, .owner = kSecond});
  deallocate(kFirst);
  launch(kMain, {kSecond});
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), ElementsAre(kFreedWhileQueued, kDanglingPointer));
}

TEST_F(GpuLifetimes, AcceptsEndPointerUnlessFreedBlockWasExposed) {
  for (const bool is_exposed : {false, true}) {
    allocate(kFirst);
    allocate(kSecond);
    if (is_exposed) checker.apply({.type = kExposeAddress, .handle = kSecond});
    deallocate(kSecond);
    launch(kMain, {kFirst, kSecond});
    EXPECT_EQ(take_types().size(), is_exposed ? 1 : 0);
  }
}

TEST_F(GpuLifetimes, IgnoresUniqueWordIntoFreedBlock) {
  free_while_queued();
  launch(kMain, {kFirst}, PointerSource::kUniqueWord);
  EXPECT_THAT(take_types(), IsEmpty());
}

TEST_F(GpuLifetimes, ReportsGraphReplayAfterAddressIsReallocated) {
  allocate(kFirst);
  checker.apply({.type = kBeginCapture, .stream = kMain});
  wait_stream(kSide, kMain);
  launch(kSide, {kFirst});
  checker.apply({.type = kEndCapture, .stream = kMain, .graph = kGraph});
  checker.apply({.type = kLaunchGraph, .stream = kMain, .graph = kGraph});
  deallocate(kFirst);
  allocate(kFirst);
  EXPECT_THAT(take_types(), IsEmpty());
  checker.apply({.type = kLaunchGraph, .stream = kMain, .graph = kGraph});
  EXPECT_THAT(take_types(), ElementsAre(kGraphReplay));
}

TEST_F(GpuLifetimes, IgnoresPrivatePoolOfGraph) {
  checker.apply({.type = kBeginCapture, .stream = kSide});
  free_while_queued();
  checker.apply({.type = kEndCapture, .stream = kSide, .graph = kGraph});
  checker.apply({.type = kLaunchGraph, .stream = kMain, .graph = kGraph});
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), IsEmpty());
}

TEST_F(GpuLifetimes, ReportsPinnedBlockThatIsRecycledBeforeCompletion) {
  memory = GpuMemory::kPinnedPool;
  free_while_queued();
  checker.apply({.type = kStreamComplete, .stream = kSide});
  free_while_queued();
  EXPECT_THAT(take_types(), IsEmpty());
  allocate(kFirst);
  EXPECT_THAT(take_types(), ElementsAre(kHostBuffer));
}

TEST_F(GpuLifetimes, TreatsCopyToPageableMemoryAsSynchronization) {
  free_while_queued();
  launch(kSide, {0x9000'0000}, PointerSource::kHostDestination);
  allocate(kFirst);
  launch(kMain, {kFirst});
  EXPECT_THAT(take_types(), IsEmpty());
}

// Fields take few values, so that records refer to each other. The sanitized build checks the accesses.
TEST(GpuLog, ReportsOnlyFreedBlocksForRandomRecords) {
  std::mt19937_64 generator(1);
  const auto choose_value = [&] { return generator() % 20 == 0 ? generator() : (generator() % 6) * 0x100; };
  const auto choose_byte = [&](unsigned limit) { return static_cast<uint8_t>(generator() % limit); };
  size_t violation_count = 0;
  for (int program = 0; program < 200; ++program) {
    std::vector<std::byte> log;
    for (int index = 0; index < 300; ++index) {
      const GpuRecord record{.type = protocol::GpuRecordType{choose_byte(index % 4 == 0 ? 26 : 3)},
                             .memory = GpuMemory{choose_byte(6)},
                             .pointer_count = 1,
                             .stream = choose_value(),
                             .handle = choose_value(),
                             .size = choose_value(),
                             .graph = choose_value()};
      const GpuPointer pointer{.address = choose_value(), .source = PointerSource{choose_byte(7)}};
      log.append_range(std::as_bytes(std::span(&record, 1)));
      log.append_range(std::as_bytes(std::span(&pointer, 1)));
    }
    LifetimeChecker checker;
    checker.replay(std::span(log).first(log.size() - (generator() % 80)));
    for (const Violation& violation : checker.take_violations()) {
      ASSERT_TRUE(violation.lifetime.free.has_value());
      ++violation_count;
    }
  }
  EXPECT_GT(violation_count, 100);
}

}  // namespace
}  // namespace whofreed::gpu
