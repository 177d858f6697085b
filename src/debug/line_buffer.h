// Formats one line of text on the stack. Async-signal-safe, and independent of the C++ runtime library.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "arch/system_call.h"

namespace whofreed::debug {

// An integer to be formatted in hexadecimal.
struct Hex {
  uint64_t value;
};

class LineBuffer {
 public:
  static constexpr size_t kMaxLength = 511;

  // Concatenates `parts`: strings, integers, enumerators and Hex values. Truncates at kMaxLength.
  template <class... Parts>
  explicit LineBuffer(const Parts&... parts) {
    (append_part(parts), ...);
    characters_[length_] = '\n';
  }

  // Includes the final newline.
  [[nodiscard]] std::string_view get_text() const { return {characters_.data(), length_ + 1}; }

  // Uses one system call, so that the lines of concurrent writers do not interleave.
  void write_line(long descriptor) const {
    arch::invoke_system_call(SYS_write, descriptor, get_text().data(), get_text().size());
  }

 private:
  void append_part(std::string_view text) {
    const size_t copied_length = std::min(text.size(), kMaxLength - length_);
    std::copy_n(text.begin(), copied_length, characters_.begin() + length_);
    length_ += copied_length;
  }

  void append_part(std::integral auto value, int base = 10) {
    std::array<char, 24> digits{};
    append_part(
        std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), +value, base).ptr));
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void append_part(Enum value) {
    append_part(std::to_underlying(value));
  }

  void append_part(Hex hex) {
    append_part("0x");
    append_part(hex.value, 16);
  }

  std::array<char, kMaxLength + 1> characters_;
  size_t length_ = 0;
};

}  // namespace whofreed::debug
