#include "runtimes/dotnet/supervisor/portable_pdb.h"

#include <gtest/gtest.h>

#include <random>

namespace whofreed {
namespace {

using namespace std::string_literals;

std::string encode_uint32(uint32_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

// Returns a PDB with one document, `a/b`, and one method. Its sequence points are line 7 at IL offset 0, a
// hidden point, and line 5 at IL offset 9.
std::string make_minimal_pdb() {
  const std::string blobs = "\0\1a\1b\3/\1\3"s + "\x0e\0\0\0\4\7\1\4\0\0\5\0\4\x7d\0"s;
  const std::string tables = "\0\0\0\0\2\0\0\1"s + encode_uint32(0) + encode_uint32(0x30000) +
                             std::string(8, '\0') + encode_uint32(1) + encode_uint32(1) +
                             "\5\0\0\0\0\0\0\0"s + "\1\0\x09\0"s;
  const std::string header = "BSJB\1\0\1\0\0\0\0\0"s + encode_uint32(4) + "v1\0\0\0\0\2\0"s;
  const size_t stream_offset = header.size() + 28;
  return header + encode_uint32(stream_offset) + encode_uint32(blobs.size()) + "#Blob\0\0\0"s +
         encode_uint32(stream_offset + blobs.size()) + encode_uint32(tables.size()) + "#~\0\0"s + blobs +
         tables;
}

TEST(PortablePdb, ReturnsLineOfLastNonHiddenSequencePoint) {
  const target::PortablePdb pdb(make_minimal_pdb());
  EXPECT_EQ(pdb.find_source_line(0x06000001, 0).value().file, "a/b");
  EXPECT_EQ(pdb.find_source_line(0x06000001, 8).value().line, 7);
  EXPECT_EQ(pdb.find_source_line(0x06000001, 9).value().line, 5);
  EXPECT_FALSE(pdb.find_source_line(0x06000002, 0));
}

TEST(PortablePdb, CorruptedInputYieldsNoLocationOrPositiveLine) {
  std::mt19937 generator(1);
  for (int iteration = 0; iteration < 20'000; ++iteration) {
    std::string bytes = make_minimal_pdb();
    for (int i = 0; i < 3; ++i) bytes[generator() % bytes.size()] = static_cast<char>(generator());
    const auto location =
        target::PortablePdb(bytes).find_source_line(0x06000000 + (generator() % 3), generator() % 12);
    ASSERT_TRUE(!location || location->line > 0);
  }
}

}  // namespace
}  // namespace whofreed
