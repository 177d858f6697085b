#include <gtest/gtest.h>

#include <string>

#include "debug/invariant.h"

namespace whofreed::debug {
namespace {

TEST(LineBuffer, FormatsEachKindOfPart) {
  EXPECT_EQ(LineBuffer("a ", INT64_MIN, " ", Hex{255}, " ", std::byte{7}, " ", true).get_text(),
            "a -9223372036854775808 0xff 7 1\n");
}

TEST(LineBuffer, TruncatesLongLineAndKeepsNewline) {
  EXPECT_EQ(LineBuffer(std::string(1000, 'x'), 1).get_text(),
            std::string(LineBuffer::kMaxLength, 'x') + "\n");
}

TEST(Invariant, EvaluatesArgumentsOnlyInDebugBuild) {
  int evaluation_count = 0;
  WHOFREED_ASSERT(++evaluation_count != 0);
  WHOFREED_LOG(++evaluation_count);
  EXPECT_EQ(evaluation_count, kIsEnabled ? 2 : 0);
}

TEST(InvariantDeathTest, NamesLocationAndCondition) {
  EXPECT_DEATH(fail_invariant("heap.cpp", 12, "a < b"), "whofreed: heap.cpp:12: invariant violated: a < b");
}

}  // namespace
}  // namespace whofreed::debug
