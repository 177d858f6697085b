#include "target/demangle.h"

#include <gtest/gtest.h>

namespace whofreed {
namespace {

TEST(Demangler, DemanglesCppAndRustSymbolsAndStripsSuffixes) {
  EXPECT_EQ(target::demangle_symbol("_ZN4shop6BasketD2Ev.cold"), "shop::Basket::~Basket");
  EXPECT_EQ(target::demangle_symbol("_ZN4host5serve17h0123456789abcdefE"), "host::serve");
  EXPECT_EQ(target::demangle_symbol("_RNvCs1234_4host5serve"), "host::serve");
  EXPECT_EQ(target::demangle_symbol("memcpy@@GLIBC_2.14"), "memcpy");
}

}  // namespace
}  // namespace whofreed
