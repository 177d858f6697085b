#include "agent/gpu/address_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace whofreed::agent::gpu {
namespace {

TEST(AddressTable, MatchesMapThroughGrowthAndRemoval) {
  std::mt19937_64 generator(1);
  AddressTable table;
  std::map<uintptr_t, uintptr_t> expected;
  for (uintptr_t step = 1; step <= 50'000; ++step) {
    const uintptr_t key = 16 * (1 + (generator() % 5000));
    if (generator() % 3 != 0) {
      ASSERT_EQ(table.insert(key, {step, 1}), expected.try_emplace(key, step).second);
    } else {
      const auto node = expected.extract(key);
      ASSERT_EQ(table.remove(key).value_or(protocol::Range{}).start, node ? node.mapped() : 0);
    }
  }
}

}  // namespace
}  // namespace whofreed::agent::gpu
