#include "runtimes/cpython/lines.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <random>
#include <span>

namespace whofreed {
namespace {

using cpython::find_line_number;
using cpython::LineTableFormat;
using namespace std::string_literals;

TEST(LineTable, DecodesExpectedLinesInEachFormat) {
  EXPECT_EQ(find_line_number(LineTableFormat::kByteDeltas, "\x00\x01\x04\x02\x06\xff"s, 10, 2), 11);
  EXPECT_EQ(find_line_number(LineTableFormat::kByteDeltas, "\x00\x01\x04\x02\x06\xff"s, 10, 10), 12);
  EXPECT_EQ(find_line_number(LineTableFormat::kRanges, "\x04\x01\x02\x80\x04\x03"s, 10, 2), 11);
  EXPECT_EQ(find_line_number(LineTableFormat::kRanges, "\x04\x01\x02\x80\x04\x03"s, 10, 3), 14);
  EXPECT_EQ(find_line_number(LineTableFormat::kLocations, "\x81\x00\xd8\x01\x02\xe8\x48\x03\xe8\x03"s, 10, 3),
            111);
  EXPECT_EQ(find_line_number(LineTableFormat::kLocations, "\x81\x00\xd8\x01\x02\xe8\x48\x03\xe8\x03"s, 10, 4),
            110);
}

TEST(LineTable, SaturatesInsteadOfOverflowing) {
  EXPECT_EQ(find_line_number(LineTableFormat::kByteDeltas, "\x00\x7f"s, INT_MAX - 1, 0), INT_MAX);
  EXPECT_EQ(find_line_number(LineTableFormat::kRanges, "\x02\x81"s, 1, 0), 0);
  EXPECT_EQ(find_line_number(LineTableFormat::kLocations, "\xe8\x7e\x7f\x7f\x7f\x7f\x7f"s, 1, 0), INT_MAX);
  EXPECT_EQ(find_line_number(LineTableFormat::kLocations, "\xe8\x7f\x7f\x7f\x7f\x7f\x7f"s, 1, 0), 0);
}

// Each table ends at an inaccessible page, so a read past its end terminates the test.
TEST(LineTable, RandomTableIsReadWithinBoundsAndYieldsReachableLine) {
  constexpr int kFirstLine = 100'000;
  const auto page_size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages, page_size, PROT_READ | PROT_WRITE), 0);
  std::mt19937 generator(3);
  for (int iteration = 0; iteration < 10'000; ++iteration) {
    const std::span<char> bytes = std::span(pages, page_size).last(generator() % 40);
    std::ranges::generate(bytes, [&] { return static_cast<char>(generator()); });
    const std::string_view table(bytes);
    const auto position = static_cast<int32_t>(generator() % 4000);
    // In these formats, each entry of two bytes changes the line by one signed byte.
    for (const LineTableFormat format : {LineTableFormat::kByteDeltas, LineTableFormat::kRanges})
      ASSERT_LE(std::abs(find_line_number(format, table, kFirstLine, position) - kFirstLine),
                128 * (table.size() / 2));
    ASSERT_GE(find_line_number(LineTableFormat::kLocations, table, kFirstLine, position), 0);
  }
  munmap(pages, 2 * page_size);
}

TEST(ExceptionTable, ReturnsStackDepthOfEnclosingHandler) {
  const std::string exception_table("\x84\x02\x09\x03\xc1\x00\x05\x09\x04", 9);
  EXPECT_EQ(cpython::find_handler_stack_depth(exception_table, 5), 1);
  EXPECT_EQ(cpython::find_handler_stack_depth(exception_table, 6), 0);
  EXPECT_EQ(cpython::find_handler_stack_depth(exception_table, 64), 2);
}

}  // namespace
}  // namespace whofreed
