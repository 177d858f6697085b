#include "finding/fingerprint.h"

#include <gtest/gtest.h>

#include "sample_errors.h"

namespace whofreed {
namespace {

TEST(Fingerprint, DependsOnFreeSiteButNotUseSiteOrDirectory) {
  const Finding original = make_use_after_free_finding();
  Finding same_free_site = original;
  same_free_site.kind = Kind::kDoubleFree;
  same_free_site.events.at(0) = make_event(Role::kUsed, "free", "Band::close", 9);
  same_free_site.events.at(1).frames.back().file = "/elsewhere/job.py";
  Finding different_free_site = original;
  different_free_site.events.at(1).frames.back().line = 60;
  EXPECT_EQ(compute_fingerprint(original), compute_fingerprint(same_free_site));
  EXPECT_NE(compute_fingerprint(original), compute_fingerprint(different_free_site));
}

TEST(Fingerprint, AcceptsFindingOfAnyKindWithoutEvents) {
  for (uint8_t value = 0; !get_enum_name(Kind{value}).empty(); ++value)
    EXPECT_EQ(compute_fingerprint({.kind = Kind{value}}).size(), 16) << get_enum_name(Kind{value});
}

}  // namespace
}  // namespace whofreed
