// Runs seeded random sequences of heap operations, and compares each result with a model of the live blocks.
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <thread>

#include "agent/heap/heap.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/recovery.h"
#include "agent_fixture.h"

namespace whofreed::agent::heap {
namespace {

// The expected contents of each live block, by address.
class HeapModel {
 public:
  explicit HeapModel(uint64_t seed) : generator_(seed) {}

  void run_random_operation() {
    constexpr size_t kTargetBlockCount = 200;
    if (generator_() % (2 * kTargetBlockCount) >= blocks_.size()) {
      allocate_random_block();
    } else if (generator_() % 3 == 0) {
      reallocate_random_block();
    } else {
      free_random_block();
    }
  }

  void free_all_blocks() {
    while (!blocks_.empty()) free_random_block();
  }

 private:
  // Mostly slot sizes, with some of each larger class up to 2 MB.
  size_t generate_size() {
    const unsigned max_bits = generator_() % 16 == 0 ? 21 : 12;
    return generator_() % (size_t{2} << (generator_() % max_bits));
  }

  void allocate_random_block() {
    const size_t bytes = generate_size();
    const size_t alignment = size_t{16} << (generator_() % 4 == 0 ? generator_() % 14 : 0);
    const bool is_zeroed = alignment == 16 && generator_() % 3 == 0;
    auto* block = static_cast<char*>(
        is_zeroed ? allocate_zeroed(1, bytes, arch::get_caller(), InterceptedFunction::kCalloc)
                  : allocate_aligned(bytes, alignment, arch::get_caller()));
    ASSERT_EQ(to_address(block) % alignment, 0);
    ASSERT_TRUE(!is_zeroed || std::string_view(block, bytes) == std::string(bytes, '\0'));
    add_block(block, bytes);
  }

  void reallocate_random_block() {
    const auto old_block = remove_random_block();
    const size_t bytes = 1 + (generator_() % 2 == 0 ? generate_size() : old_block.mapped().size() * 9 / 8);
    auto* block = static_cast<char*>(reallocate_block(old_block.key(), bytes));
    ASSERT_EQ(std::memcmp(block, old_block.mapped().data(), std::min(bytes, old_block.mapped().size())), 0);
    ASSERT_EQ(is_live_block_start(old_block.key()), block == old_block.key());
    add_block(block, bytes);
  }

  void free_random_block() {
    const auto block = remove_random_block();
    const std::string& contents = block.mapped();
    free_block(block.key());
    ASSERT_FALSE(is_live_block_start(block.key()));
    ASSERT_EQ(find_live_block(to_address(block.key())).metadata, nullptr);
    ASSERT_EQ(recovery::is_freed_address(to_address(block.key())), !contents.empty());
    const protocol::PageRecord* record = page_slots::find_record(to_address(block.key()));
    if (generator_() % 4 != 0 || (record != nullptr && record->contents_lost)) return;
    ASSERT_EQ(recovery::restore_block(to_address(block.key())), contents.size());
    ASSERT_TRUE(std::string_view(block.key(), contents.size()) == contents);
  }

  // Writes random words, half of which are pointers that poisoning will tag, at the start of the block.
  void add_block(char* block, size_t bytes) {
    ASSERT_TRUE(process.address_map.contains(to_address(block)));
    ASSERT_EQ(get_usable_size(block), bytes);
    const auto next = blocks_.lower_bound(block);
    ASSERT_TRUE(next == blocks_.end() || block + bytes < next->first);
    ASSERT_TRUE(next == blocks_.begin() || std::prev(next)->first + std::prev(next)->second.size() < block);
    std::memset(block, static_cast<char>(generator_()), bytes);
    for (size_t i = 0; i < std::min<size_t>(bytes / kWordSize, 8); ++i) {
      const uint64_t word = generator_() % 2 == 0 ? to_address(block + i) : generator_();
      std::memcpy(block + (i * kWordSize), &word, kWordSize);
    }
    blocks_.emplace(block, std::string(block, bytes));
  }

  std::map<char*, std::string>::node_type remove_random_block() {
    auto block =
        blocks_.extract(std::next(blocks_.begin(), static_cast<long>(generator_() % blocks_.size())));
    EXPECT_TRUE(is_live_block_start(block.key()));
    EXPECT_FALSE(recovery::is_freed_address(to_address(block.key())));
    EXPECT_TRUE(std::string_view(block.key(), block.mapped().size()) == block.mapped());
    return block;
  }

  std::mt19937_64 generator_;
  std::map<char*, std::string> blocks_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest adds parameters to a fixture this way
class HeapModelTest : public AgentTest,
                      public testing::WithParamInterface<std::tuple<protocol::GuardMethod, int>> {
 protected:
  void SetUp() override {
    AgentTest::SetUp();
    process.settings.guard_method = std::get<protocol::GuardMethod>(GetParam());
    process.settings.exact = process.settings.guard_method != protocol::GuardMethod::kOff ? 1 : 0;
    process.settings.poisons_at_once = process.settings.exact;
  }
};

TEST_P(HeapModelTest, RandomOperationsMatchModel) {
  HeapModel model(std::get<int>(GetParam()));
  const int operation_count = process.settings.exact != 0 ? 3000 : 20'000;
  for (int i = 0; i < operation_count && !HasFailure(); ++i) model.run_random_operation();
  model.free_all_blocks();
  check_quarantine_at_exit();
}

// Each thread frees the block that another thread has just stored in the same shared entry.
TEST_P(HeapModelTest, BlocksFreedByOtherThreadsStayIntact) {
  std::array<std::atomic<uint64_t*>, 64> shared_blocks{};
  const auto verify_and_free = [](uint64_t* block) {
    if (block == nullptr) return;
    EXPECT_EQ(block[0] * kWordSize, get_usable_size(block));
    EXPECT_EQ(block[get_usable_size(block) / kWordSize - 1], to_address(block));
    free_block(block);
  };
  const auto exchange_blocks = [&](int thread_index) {
    std::mt19937_64 generator((std::get<int>(GetParam()) * 10) + thread_index);
    for (int i = 0; i < (process.settings.exact != 0 ? 500 : 10'000); ++i) {
      const size_t word_count = 2 + (generator() % (i % 64 == 0 ? 20'000 : 300));
      auto* block = static_cast<uint64_t*>(allocate_block(word_count * kWordSize));
      block[0] = word_count;
      block[word_count - 1] = to_address(block);
      verify_and_free(shared_blocks.at(generator() % shared_blocks.size()).exchange(block));
    }
  };
  {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(exchange_blocks, i);
  }
  for (uint64_t* block : shared_blocks) verify_and_free(block);
  check_quarantine_at_exit();
}

INSTANTIATE_TEST_SUITE_P(GuardMethodsAndSeeds, HeapModelTest,
                         testing::Combine(testing::Values(protocol::GuardMethod::kOff,
                                                          protocol::GuardMethod::kAuto,
                                                          protocol::GuardMethod::kMprotect),
                                          testing::Values(1, 2)));

}  // namespace
}  // namespace whofreed::agent::heap
