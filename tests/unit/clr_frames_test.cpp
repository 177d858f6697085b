#include "runtimes/dotnet/supervisor/clr_frames.h"

#include <gtest/gtest.h>

namespace whofreed {
namespace {

TEST(MethodName, StripsNamespacesAndArguments) {
  EXPECT_EQ(target::shorten_method_name("Shop.Order.Total(System.Int32)"), "Order.Total");
  EXPECT_EQ(target::shorten_method_name("Shop.Order..ctor()"), "Order..ctor");
  EXPECT_EQ(target::shorten_method_name("A.List`1[[B.C, D]].Add[[E.F, G]](X)"), "List`1.Add");
}

}  // namespace
}  // namespace whofreed
