// Decodes DWARF integer and pointer encodings. A read out of bounds returns 0 and sets the failure flag.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arch/range.h"
#include "arch/safe_load.h"

namespace whofreed::arch {

class DwarfCursor {
 public:
  DwarfCursor() = default;
  DwarfCursor(uintptr_t address, Range bounds)
      : address_(address), end_(bounds.end()), failed_(!bounds.contains(address)) {}

  [[nodiscard]] uintptr_t get_address() const { return address_; }
  [[nodiscard]] bool has_failed() const { return failed_; }
  [[nodiscard]] bool is_done() const { return failed_ || address_ == end_; }

  // Consumes the next `byte_count` bytes and returns a cursor that is limited to them.
  DwarfCursor split_prefix(uint64_t byte_count) {
    DwarfCursor prefix = *this;
    prefix.failed_ = !skip_bytes(byte_count);
    prefix.end_ = address_;
    return prefix;
  }

  template <class T>
  T read_fixed() {
    const uintptr_t start_address = address_;
    return skip_bytes(sizeof(T)) ? safe_load<T>(start_address) : 0;
  }

  uint64_t read_uleb128() { return read_leb128(false); }
  int64_t read_sleb128() { return static_cast<int64_t>(read_leb128(true)); }

  // Reads a DW_EH_PE_* value. x86-64 code uses only the absolute and pc-relative forms.
  uintptr_t read_encoded_pointer(uint8_t encoding) {
    constexpr uint8_t kApplicationMask = 0x70;
    constexpr uint8_t kPcRelative = 0x10;
    const uintptr_t base_address = (encoding & kApplicationMask) == kPcRelative ? address_ : 0;
    switch (encoding & 0xf) {
      case 0x1:
        return base_address + read_uleb128();
      case 0x2:
        return base_address + read_fixed<uint16_t>();
      case 0x3:
        return base_address + read_fixed<uint32_t>();
      case 0x9:
        return base_address + read_sleb128();
      case 0xa:
        return base_address + read_fixed<int16_t>();
      case 0xb:
        return base_address + read_fixed<int32_t>();
      default:
        return base_address + read_fixed<uint64_t>();
    }
  }

 private:
  bool skip_bytes(uint64_t byte_count) {
    failed_ = failed_ || byte_count > end_ - address_;
    if (!failed_) address_ += byte_count;
    return !failed_;
  }

  uint64_t read_leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const auto byte = read_fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80U) != 0) continue;
      return is_signed && (byte & 0x40U) != 0 ? value | (~uint64_t{0} << (shift + 7)) : value;
    }
    failed_ = true;
    return 0;
  }

  uintptr_t address_ = 0;
  uintptr_t end_ = 0;
  bool failed_ = true;
};

}  // namespace whofreed::arch
