#include "runtimes/dotnet/supervisor/portable_pdb.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace whofreed::target {
namespace {

constexpr unsigned kDocumentTable = 0x30;  // MethodDebugInformation is the next table

// A read past the end returns 0.
struct Cursor {
  std::string_view remaining;

  std::string_view take_bytes(size_t byte_count) {
    const std::string_view prefix = remaining.substr(0, byte_count);
    remaining.remove_prefix(prefix.size());
    return prefix;
  }

  uint64_t read_fixed(size_t byte_count) {
    uint64_t value = 0;
    unsigned shift = 0;
    for (const uint8_t byte : take_bytes(byte_count))
      value |= uint64_t{byte} << std::exchange(shift, shift + 8);
    return value;
  }

  // The top bits of the first byte select a big-endian integer of one, two or four bytes.
  [[nodiscard]] unsigned get_next_bit_width() const {
    const auto first_byte = static_cast<uint8_t>(remaining.empty() ? 0 : remaining.front());
    if (first_byte < 0x80) return 7;
    return first_byte < 0xc0 ? 14 : 29;
  }

  uint32_t read_unsigned() {
    const unsigned bit_width = get_next_bit_width();
    uint32_t value = 0;
    for (const uint8_t byte : take_bytes((bit_width + 7) / 8)) value = (value << 8) | byte;
    return value & ((1U << bit_width) - 1);
  }

  // Returns the value in two's complement. The encoding rotates the sign into the lowest bit.
  uint32_t read_signed() {
    const unsigned bit_width = get_next_bit_width();
    const uint32_t value = read_unsigned();
    return (value >> 1) - ((value & 1) << (bit_width - 1));
  }
};

Cursor make_cursor(std::string_view bytes, uint64_t offset) {
  return {bytes.substr(std::min(offset, bytes.size()))};
}

}  // namespace

PortablePdb::PortablePdb(std::string bytes) : bytes_(std::move(bytes)) {
  if (!bytes_.starts_with("BSJB")) return;
  Cursor header = make_cursor(bytes_, 12);
  header.take_bytes(header.read_fixed(4) + 2);  // version string and flags
  Cursor tables;
  for (uint64_t stream_count = header.read_fixed(2); stream_count > 0 && !header.remaining.empty();
       --stream_count) {
    Cursor stream = make_cursor(bytes_, header.read_fixed(4));
    stream = {stream.take_bytes(header.read_fixed(4))};
    const std::string_view name = header.remaining.substr(0, header.remaining.find('\0'));
    header.take_bytes((name.size() + 4) & ~size_t{3});
    if (name == "#Pdb") id_ = stream.take_bytes(16);
    if (name == "#Blob") blobs_ = stream.remaining;
    if (name == "#~") tables = stream;
  }
  tables.take_bytes(6);
  const uint64_t heap_size_flags = tables.read_fixed(2);
  const uint64_t valid_tables = tables.read_fixed(8);
  tables.take_bytes(8);
  if ((valid_tables & ((uint64_t{4} << kDocumentTable) - 1)) != uint64_t{3} << kDocumentTable) return;
  const uint64_t document_count = tables.read_fixed(4);
  const uint64_t method_count = tables.read_fixed(4);
  tables.take_bytes(size_t{4} * (std::popcount(valid_tables) - 2));
  blob_index_bytes_ = (heap_size_flags & 4) != 0 ? 4 : 2;
  document_index_bytes_ = document_count > UINT16_MAX ? 4 : 2;
  document_row_bytes_ = (2 * blob_index_bytes_) + ((heap_size_flags & 2) != 0 ? 8 : 4);
  documents_ = tables.take_bytes(document_count * document_row_bytes_);
  methods_ = tables.take_bytes(method_count * (document_index_bytes_ + blob_index_bytes_));
}

std::string_view PortablePdb::read_blob(uint32_t index) const {
  Cursor cursor = make_cursor(blobs_, index);
  return cursor.take_bytes(cursor.read_unsigned());
}

// A document name is a separator character followed by the blob indices of the path components.
std::string PortablePdb::read_document_path(uint32_t row) const {
  constexpr size_t kMaxPathLength = 4096;
  Cursor name{read_blob(
      make_cursor(documents_, (row - uint64_t{1}) * document_row_bytes_).read_fixed(blob_index_bytes_))};
  const std::string_view separator = name.take_bytes(1);
  std::string path;
  while (!name.remaining.empty() && path.size() < kMaxPathLength) {
    path += read_blob(name.read_unsigned());
    if (!name.remaining.empty() && separator.front() != 0) path += separator;
  }
  return path;
}

// Each sequence point has an IL offset delta, its extent in lines and columns, and the deltas of its start
// line and column.
std::optional<SourceLine> PortablePdb::find_source_line(uint32_t method_token, uint32_t il_offset) const {
  Cursor row = make_cursor(methods_, static_cast<uint32_t>((method_token & 0xff'ffff) - 1) *
                                         (document_index_bytes_ + blob_index_bytes_));
  uint32_t document_row = row.read_fixed(document_index_bytes_);
  Cursor sequence_points{read_blob(row.read_fixed(blob_index_bytes_))};
  sequence_points.read_unsigned();  // local signature
  if (document_row == 0) document_row = sequence_points.read_unsigned();
  uint32_t offset = 0;
  uint32_t line = 0;
  uint32_t matched_document_row = 0;
  for (bool is_first = true; !sequence_points.remaining.empty(); is_first = false) {
    const uint32_t offset_delta = sequence_points.read_unsigned();
    if (offset_delta == 0 && !is_first) {
      document_row = sequence_points.read_unsigned();
      continue;
    }
    offset += offset_delta;
    if (offset > il_offset && line != 0) break;
    const uint32_t line_span = sequence_points.read_unsigned();
    const bool is_hidden =
        (line_span == 0 ? sequence_points.read_unsigned() : sequence_points.read_signed()) == 0 &&
        line_span == 0;
    if (is_hidden) continue;
    line += line == 0 ? sequence_points.read_unsigned() : sequence_points.read_signed();
    sequence_points.read_unsigned();  // start column
    matched_document_row = document_row;
  }
  if (line == 0 || line > INT32_MAX) return std::nullopt;
  return SourceLine{.file = read_document_path(matched_document_row), .line = static_cast<int>(line)};
}

}  // namespace whofreed::target
