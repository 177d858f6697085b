#include "runtimes/cpython/supervisor/python_frames.h"

#include <algorithm>
#include <cstring>

#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/lines.h"

namespace whofreed::target {
namespace {

void append_utf8(std::string& out, uint32_t code_point) {
  // Python represents undecodable bytes in a file name as lone surrogates (`surrogateescape`).
  constexpr uint32_t kSurrogateEscapeBase = 0xdc00;
  if (code_point < 0x80 || (code_point & ~0x7fU) == kSurrogateEscapeBase + 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int continuation_count = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  out += static_cast<char>((0xff80U >> continuation_count) | (code_point >> (6 * continuation_count)));
  for (int i = continuation_count - 1; i >= 0; --i)
    out += static_cast<char>(0x80U | ((code_point >> (6 * i)) & 0x3fU));
}

std::string read_string(const Memory& memory, const cpython::StringData& text) {
  if (text.char_width != 1 && text.char_width != 2 && text.char_width != 4) return {};
  const std::string code_units =
      memory.read_bytes(text.data, std::min<size_t>(text.byte_count, 4 * cpython::kMaxNameLength));
  std::string out;
  for (size_t i = 0; i + text.char_width <= code_units.size(); i += text.char_width) {
    uint32_t code_point = 0;
    std::memcpy(&code_point, &code_units[i], text.char_width);
    append_utf8(out, code_point);
  }
  return out;
}

}  // namespace

RawManagedFrame read_python_frame(const Memory& memory, const cpython::Layout& layout,
                                  const cpython::CodeFields& code, int32_t position) {
  const std::string table = memory.read_bytes(
      code.line_table.data, std::min<size_t>(code.line_table.byte_count, cpython::kMaxLineTableLength));
  const bool has_location_table = layout.line_table_format == cpython::LineTableFormat::kLocations;
  return {.function = read_string(memory, code.name),
          .file = read_string(memory, code.file),
          .line = cpython::find_line_number(layout.line_table_format, table, code.first_line, position),
          .first_line = code.first_line,
          .is_qualified = has_location_table,
          .has_started = !has_location_table || position >= code.first_traceable};
}

std::vector<RawManagedFrame> read_python_stack(const Memory& memory, const cpython::Layout& layout,
                                               uint64_t thread_state, size_t max_count) {
  using Walker = cpython::FrameWalker<Memory>;
  std::vector<RawManagedFrame> frames;
  for (Walker walker(memory, layout, Walker::read_innermost_frame(memory, layout, thread_state));
       !walker.is_done() && frames.size() < max_count;) {
    const cpython::RawFrame raw_frame = walker.read_next_frame();
    frames.push_back(read_python_frame(
        memory, layout, cpython::locate_code_fields(memory, layout, raw_frame.code), raw_frame.position));
    frames.back().is_entry_frame = raw_frame.is_entry_frame;
  }
  return frames;
}

}  // namespace whofreed::target
