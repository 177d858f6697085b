#include "runtimes/cpython/lines.h"

#include <algorithm>
#include <array>
#include <climits>

namespace whofreed::cpython {
namespace {

// `table` consists of (byte offset delta, line delta) pairs.
int64_t decode_byte_deltas(std::string_view table, int64_t line, int64_t byte_offset) {
  int64_t offset = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    offset += static_cast<uint8_t>(table[i]);
    if (offset > byte_offset) break;
    line += static_cast<int8_t>(table[i + 1]);
  }
  return line;
}

// `table` consists of (range length in bytes, line delta) pairs.
int64_t decode_ranges(std::string_view table, int64_t line, int64_t byte_offset) {
  constexpr int kNoLine = -128;
  int64_t range_end = 0;
  for (size_t i = 0; i + 1 < table.size() && range_end <= byte_offset; i += 2) {
    range_end += static_cast<uint8_t>(table[i]);
    const auto delta = static_cast<int8_t>(table[i + 1]);
    if (delta != kNoLine) line += delta;
  }
  return line;
}

// Each byte holds six bits, least significant first. The lowest bit of the value is the sign.
int64_t decode_signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    value |= uint64_t{byte & 0x3fU} << (6 * i);
    if ((byte & 0x40U) == 0) break;
  }
  const auto magnitude = static_cast<int64_t>(value >> 1);
  return (value & 1) != 0 ? -magnitude : magnitude;
}

// Only the first byte of an entry has its top bit set. That byte holds the form and the length in
// instructions.
int64_t decode_locations(std::string_view table, int64_t line, int64_t instruction_index) {
  // The next two forms have line deltas of 1 and 2.
  constexpr int kSameLineForm = 10;
  constexpr int kNoColumnsForm = 13;
  constexpr int kLongForm = 14;
  int64_t range_end = 0;
  for (size_t i = 0; i < table.size() && range_end <= instruction_index; ++i) {
    const auto first_byte = static_cast<uint8_t>(table[i]);
    if ((first_byte & 0x80U) == 0) continue;
    const int form = (first_byte >> 3) & 0xf;
    if (form == kNoColumnsForm || form == kLongForm) {
      line += decode_signed_varint(table.substr(i + 1));
    } else if (form > kSameLineForm && form < kNoColumnsForm) {
      line += form - kSameLineForm;
    }
    range_end += (first_byte & 7) + 1;
  }
  return line;
}

}  // namespace

// Each entry has four varints: start, length, handler target and stack depth times two. Each varint byte
// holds six bits, most significant first.
size_t find_handler_stack_depth(std::string_view table, int32_t position) {
  std::array<uint32_t, 4> entry{};
  size_t field_index = 0;
  for (const auto byte : table) {
    entry.at(field_index) = (entry.at(field_index) << 6) | (byte & 0x3fU);
    if ((byte & 0x40U) != 0 || ++field_index < entry.size()) continue;
    if (static_cast<uint32_t>(position) - entry[0] < entry[1]) return entry[3] / 2;
    entry = {};
    field_index = 0;
  }
  return 0;
}

int find_line_number(LineTableFormat format, std::string_view table, int32_t first_line, int32_t position) {
  int64_t line = 0;
  switch (format) {
    case LineTableFormat::kByteDeltas:
      line = decode_byte_deltas(table, first_line, position);
      break;
    case LineTableFormat::kRanges:
      line = decode_ranges(table, first_line, int64_t{2} * position);
      break;
    case LineTableFormat::kLocations:
      line = decode_locations(table, first_line, position);
      break;
  }
  return static_cast<int>(std::clamp<int64_t>(line, 0, INT_MAX));
}

}  // namespace whofreed::cpython
