// The rule for unwinding one frame, reduced from DWARF call frame information to 32 bits.
//
// This type and the other packed words on the allocation path use shifts instead of bit fields. GCC updates
// bit fields through memory accesses of mixed width, which makes a stack walk four times slower.
#pragma once

#include <cstdint>

namespace whofreed::arch {

class UnwindRule {
 public:
  // How the CFA is computed. is_sp_or_fp_relative requires the two common cases to be 0 and 1.
  enum CfaBase : uint8_t {
    kSpRelative,
    kFpRelative,
    kRealigned,  // the CFA is stored below the frame pointer
    kSignalFrame,
    kOutermost,
    kUnknown,
    kInterpreted,  // a generated interpreter's frame, with a runtimes::InterpretedFrameLayout
  };

  enum FrameFlag : uint8_t {
    kInEvalLoop = 1 << 3,  // in the interpreter's evaluation loop
    kInRuntime = 1 << 4,   // in the interpreter or the C library
    kInProgram = 1 << 5,   // in JIT code, or in an executable that is not a runtime
  };

  static constexpr uint64_t kMaxSavedFpWords = (1 << 7) - 1;
  static constexpr uint64_t kMaxOffsetWords = (1 << 19) - 1;

  constexpr UnwindRule() = default;
  explicit constexpr UnwindRule(uint32_t bits) : bits_(bits) {}
  constexpr UnwindRule(CfaBase cfa_base, uint32_t offset_words, uint32_t saved_fp_words)
      : bits_(cfa_base | (saved_fp_words << 6) | (offset_words << 13)) {}

  [[nodiscard]] constexpr uint32_t get_bits() const { return bits_; }
  [[nodiscard]] constexpr CfaBase get_cfa_base() const { return static_cast<CfaBase>(bits_ & 7); }
  [[nodiscard]] constexpr bool is_sp_or_fp_relative() const { return (bits_ & 6) == 0; }
  [[nodiscard]] constexpr uintptr_t get_offset_words() const { return bits_ >> 13; }
  // Returns the distance in words from the saved frame pointer up to the CFA, or 0 if the frame does not save
  // it.
  [[nodiscard]] constexpr uintptr_t get_saved_fp_words() const { return (bits_ >> 6) & kMaxSavedFpWords; }

  [[nodiscard]] constexpr bool has_flag(FrameFlag flag) const { return (bits_ & flag) != 0; }
  constexpr void set_flag(FrameFlag flag, bool enabled) { bits_ |= enabled ? flag : 0; }

 private:
  uint32_t bits_ = kUnknown;
};

}  // namespace whofreed::arch
