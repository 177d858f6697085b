#include "arch/eh_frame.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace whofreed {
namespace {

using namespace std::string_literals;

TEST(EhFrameTable, DecodesRulesAndStaysInBoundsOnCorruptedInput) {
  // An .eh_frame_hdr with one entry, a CIE, and an FDE for a function at offset 100 that pushes rbp and then
  // uses it as the frame pointer.
  const std::string valid_table =
      "\x01\x1b\x03\x3b\x10\0\0\0\x01\0\0\0\x64\0\0\0\x2c\0\0\0"
      "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
      "\x18\0\0\0\x1c\0\0\0\x30\0\0\0\x20\0\0\0\0\x41\x0e\x10\x86\x02\x43\x0d\x06\0\0\0"s;
  const auto find_unwind_rule = [](const std::string& bytes, uintptr_t offset) {
    const auto start = reinterpret_cast<uintptr_t>(bytes.data());
    std::array<arch::Range, 4> function_ranges{};
    const arch::EhFrameTable table(start, {start, bytes.size()});
    table.find_function_ranges(start + offset, function_ranges);
    return table.find_rule(start + offset);
  };
  using arch::UnwindRule;
  EXPECT_EQ(find_unwind_rule(valid_table, 100).get_bits(),
            UnwindRule(UnwindRule::kSpRelative, 1, 0).get_bits());
  EXPECT_EQ(find_unwind_rule(valid_table, 110).get_bits(),
            UnwindRule(UnwindRule::kFpRelative, 2, 2).get_bits());
  EXPECT_EQ(find_unwind_rule(valid_table, 140).get_cfa_base(), UnwindRule::kUnknown);
  // No fault handler is installed, so an out-of-bounds read that faults terminates the test.
  std::mt19937_64 generator(4);
  for (int i = 0; i < 100'000; ++i) {
    std::string corrupted_table = valid_table;
    for (int j = 0; j <= i % 4; ++j)
      corrupted_table.at(generator() % corrupted_table.size()) = static_cast<char>(generator());
    ASSERT_LE(find_unwind_rule(corrupted_table, 110).get_cfa_base(), UnwindRule::kUnknown);
  }
}

}  // namespace
}  // namespace whofreed
