// Reads _Py_DebugOffsets, the table at the start of _PyRuntime in which CPython 3.13 and later publish their
// struct offsets. A Reader provides `T read<T>(address)`, which returns 0 for unreadable memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {

constexpr bool has_debug_offsets(const Layout& layout) { return layout.debug_entries.thread.id != kAbsent; }

template <class Reader>
class DebugOffsetsReader {
 public:
  DebugOffsetsReader(const Reader& memory, uintptr_t runtime_address)
      : memory_(memory), runtime_address_(runtime_address) {}

  // Returns 0 unless there is a table of CPython 3 at `runtime_address`.
  [[nodiscard]] uint8_t read_minor_version() const {
    const uint64_t hex_version = read_entry(kDebugVersionOffset);
    return read_entry(kDebugCookieOffset) == kDebugCookie && hex_version >> 24 == 3
               ? static_cast<uint8_t>(hex_version >> 16)
               : 0;
  }

  [[nodiscard]] bool is_free_threaded() const { return read_entry(kDebugFreeThreadedOffset) != 0; }

  // Returns the offset of the collector's `collecting` flag in PyInterpreterState. Requires matches_layout.
  [[nodiscard]] uint64_t read_collecting_offset(const Layout& layout) const {
    return read_entry(layout.debug_entries.interpreter_gc) + read_entry(layout.debug_entries.gc_collecting);
  }

  // Returns false if the table is missing, or if the interpreter was built with other offsets than `layout`.
  // A release without a table always matches.
  [[nodiscard]] bool matches_layout(const Layout& layout) const {
    if (!has_debug_offsets(layout)) return true;
    const DebugEntryOffsets& entries = layout.debug_entries;
    return runtime_address_ != 0 && read_minor_version() == layout.minor_version &&
           is_free_threaded() == layout.free_threaded && matches_group(entries.thread, layout.thread) &&
           matches_group(entries.frame, layout.frame) && matches_group(entries.code, layout.code) &&
           matches_group(entries.object, layout.object) && matches_group(entries.unicode, layout.unicode) &&
           matches_entry(entries.type_name,
                         layout.object.header_size + std::to_underlying(TypeField::kName)) &&
           matches_entry(entries.type_flags,
                         layout.object.header_size + std::to_underlying(TypeField::kFlags));
  }

 private:
  [[nodiscard]] uint64_t read_entry(int entry_offset) const {
    return memory_.template read<uint64_t>(runtime_address_ + entry_offset);
  }

  // The table has 0 for a member that the build does not have.
  [[nodiscard]] bool matches_entry(int entry_offset, int expected) const {
    return entry_offset == kAbsent ||
           std::cmp_equal(read_entry(entry_offset), expected == kAbsent ? 0 : expected);
  }

  // Every member of `Offsets` is an int.
  template <class Offsets>
  [[nodiscard]] bool matches_group(const Offsets& entries, const Offsets& expected) const {
    using Members = std::array<int, sizeof(Offsets) / sizeof(int)>;
    return std::ranges::equal(
        std::bit_cast<Members>(entries), std::bit_cast<Members>(expected),
        [this](int entry_offset, int offset) { return matches_entry(entry_offset, offset); });
  }

  const Reader& memory_;
  uintptr_t runtime_address_;
};

}  // namespace whofreed::cpython
