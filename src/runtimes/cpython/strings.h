// Locates the data of str and bytes objects, and the names and line table of a code object, without copying
// it.
//
// A Reader provides `T read<T>(address)`, which returns 0 for unreadable memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {

// The address and size of the data of a str or bytes object.
struct StringData {
  uintptr_t data = 0;
  uint32_t byte_count = 0;
  uint8_t char_width = 1;
};

struct CodeFields {
  StringData name;
  StringData file;
  StringData line_table;
  int32_t first_line = 0;
  int32_t first_traceable = 0;
};

inline constexpr size_t kMaxNameLength = 4096;
inline constexpr size_t kMaxLineTableLength = size_t{1} << 22;

// The result is empty unless `object` is a compact str of at most kMaxNameLength characters.
template <class Reader>
StringData locate_string(const Reader& memory, const Layout& layout, uintptr_t object) {
  const auto length = memory.template read<uint64_t>(object + layout.unicode.length);
  const uint32_t state =
      memory.template read<uint32_t>(object + layout.unicode.state) >> layout.unicode.kind_shift;
  const uint8_t char_width = state & kUnicodeKindMask;
  const bool is_compact = (state & kUnicodeCompactFlag) != 0;
  const bool is_ascii = (state & kUnicodeAsciiFlag) != 0;
  if (!is_compact || length > kMaxNameLength || (char_width != 1 && char_width != 2 && char_width != 4))
    return {};
  return {object + (is_ascii ? layout.unicode.ascii_data : layout.unicode.compact_data),
          static_cast<uint32_t>(length * char_width), char_width};
}

// The result is empty if `object` has more than kMaxLineTableLength bytes.
template <class Reader>
StringData locate_bytes(const Reader& memory, const Layout& layout, uintptr_t object) {
  const auto length = memory.template read<uint64_t>(object + layout.object.bytes_length);
  if (length > kMaxLineTableLength) return {};
  return {object + layout.object.bytes_data, static_cast<uint32_t>(length)};
}

template <class Reader>
CodeFields locate_code_fields(const Reader& memory, const Layout& layout, uintptr_t code) {
  const auto read_pointer_field = [&](int offset) { return memory.template read<uintptr_t>(code + offset); };
  CodeFields fields;
  fields.name = locate_string(memory, layout, read_pointer_field(layout.code.name));
  fields.file = locate_string(memory, layout, read_pointer_field(layout.code.file));
  fields.first_line = memory.template read<int32_t>(code + layout.code.first_line);
  if (layout.code.first_traceable != kAbsent) {
    fields.first_traceable = memory.template read<int32_t>(code + layout.code.first_traceable);
  }
  fields.line_table = locate_bytes(memory, layout, read_pointer_field(layout.code.line_table));
  return fields;
}

}  // namespace whofreed::cpython
