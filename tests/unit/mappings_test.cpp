#include "target/mappings.h"

#include <gtest/gtest.h>

namespace whofreed {
namespace {

TEST(Mappings, PreserveSpacesInPathsAndSkipMalformedLines) {
  const target::Mappings mappings(
      "1000-3000 r-xp 00002000 08:01 42    /my files/lib.so\nmalformed\n5000-4000 rw-p 0 0:0 0\n");
  ASSERT_EQ(mappings.get_all().size(), 1);
  EXPECT_EQ(mappings.find_mapping(0x2fff)->path, "/my files/lib.so");
  EXPECT_TRUE(mappings.find_mapping(0x1000)->executable);
  EXPECT_EQ(mappings.find_mapping(0x3000), nullptr);
}

}  // namespace
}  // namespace whofreed
