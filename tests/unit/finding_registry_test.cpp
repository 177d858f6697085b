#include "diagnose/finding_registry.h"

#include <gtest/gtest.h>

#include "sample_errors.h"

namespace whofreed {
namespace {

TEST(FindingRegistry, CountsRepeatOfFindingThatNoAgentReported) {
  diagnose::FindingRegistry registry;
  EXPECT_EQ(registry.add_finding(make_use_after_free_finding()), 0);
  EXPECT_EQ(registry.add_finding(make_use_after_free_finding()), std::nullopt);
  ASSERT_EQ(registry.get_findings().size(), 1);
  EXPECT_EQ(registry.get_findings()[0].count, 2);
}

TEST(FindingRegistry, DropsHangOnlyOfDeadlockedProcess) {
  diagnose::FindingRegistry registry;
  registry.add_finding({.kind = Kind::kDeadlock, .process = 10});
  EXPECT_TRUE(std::as_const(registry).is_deadlocked(10));
  EXPECT_FALSE(std::as_const(registry).is_deadlocked(11));
  registry.add_hang({.kind = Kind::kHang}, {10, 11});
  EXPECT_EQ(registry.get_findings().size(), 1);
  registry.add_hang({.kind = Kind::kHang}, {11});
  EXPECT_EQ(registry.get_findings().size(), 2);
}

}  // namespace
}  // namespace whofreed
