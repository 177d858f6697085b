// Walks CPython frames through a generic memory reader, so that the agent and the supervisor share the code.
//
// A Reader provides `T read<T>(address)`, which returns 0 for unreadable memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {

struct RawFrame {
  uintptr_t address;
  uintptr_t code;
  int32_t position;
  bool is_entry_frame;
};

// A corrupt frame chain may contain a cycle, so the caller must bound the number of steps.
template <class Reader>
class FrameWalker {
 public:
  FrameWalker(const Reader& memory, const Layout& layout, uintptr_t innermost_frame)
      : memory_(memory), layout_(layout), frame_(innermost_frame) {
    skip_shims();
  }

  static uintptr_t read_innermost_frame(const Reader& memory, const Layout& layout, uintptr_t thread_state) {
    const auto frame = memory.template read<uintptr_t>(thread_state + layout.thread.frame);
    if (layout.thread.cframe_current_frame == kAbsent || frame == 0) return frame;
    return memory.template read<uintptr_t>(frame + layout.thread.cframe_current_frame);
  }

  [[nodiscard]] bool is_done() const { return frame_ == 0; }
  [[nodiscard]] uintptr_t get_next_frame_address() const { return frame_; }
  [[nodiscard]] size_t get_link_count() const { return link_count_; }

  // Returns a value that distinguishes `frame` from any frame for which read_next_frame gives another result.
  // The value is valid for the lifetime of the frame's code object.
  static uint64_t compute_signature(const Reader& memory, const Layout& layout, uintptr_t frame) {
    if (layout.code.bytecode == kAbsent) {
      return memory.template read<uintptr_t>(frame + layout.frame.code) ^
             std::rotr(uint64_t{memory.template read<uint32_t>(frame + layout.frame.position)}, 20);
    }
    const auto instruction = memory.template read<uintptr_t>(frame + layout.frame.position);
    if (layout.frame.is_entry == kAbsent) return instruction;
    return instruction + (memory.template read<uint32_t>(frame + layout.frame.is_entry) & 1);
  }

  [[gnu::always_inline]] RawFrame read_next_frame() {
    RawFrame raw_frame{frame_, read_field<uintptr_t>(layout_.frame.code) & ~kStackRefTagMask, 0, true};
    raw_frame.position = read_position(raw_frame.code);
    if (layout_.frame.is_entry != kAbsent)
      raw_frame.is_entry_frame = read_field<uint8_t>(layout_.frame.is_entry) != 0;
    follow_link();
    if (layout_.frame.owner != kAbsent) raw_frame.is_entry_frame = skip_shims();
    return raw_frame;
  }

 private:
  template <class T>
  [[nodiscard]] T read_field(int offset) const {
    return memory_.template read<T>(frame_ + offset);
  }

  [[nodiscard]] int32_t read_position(uintptr_t code) const {
    if (layout_.code.bytecode == kAbsent) return read_field<int32_t>(layout_.frame.position);
    uintptr_t bytecode = code + layout_.code.bytecode;
    if (layout_.code.bytecode_copies != kAbsent) {
      const auto bytecode_copies = memory_.template read<uintptr_t>(code + layout_.code.bytecode_copies);
      const uintptr_t copy_index = read_field<uint32_t>(layout_.frame.copy_index);
      bytecode = memory_.template read<uintptr_t>(bytecode_copies + layout_.code.bytecode_copies_entries +
                                                  (copy_index * sizeof bytecode));
    }
    return static_cast<int32_t>(read_field<uintptr_t>(layout_.frame.position) - bytecode) >> 1;
  }

  void follow_link() {
    frame_ = read_field<uintptr_t>(layout_.frame.back);
    ++link_count_;
  }

  bool skip_shims() {
    constexpr int kMaxConsecutiveShims = 8;
    if (layout_.frame.owner == kAbsent) return false;
    int skipped_count = 0;
    while (frame_ != 0 && skipped_count < kMaxConsecutiveShims &&
           read_field<uint8_t>(layout_.frame.owner) >= kFirstShimOwner) {
      follow_link();
      ++skipped_count;
    }
    return skipped_count != 0;
  }

  const Reader& memory_;
  const Layout& layout_;
  uintptr_t frame_;
  size_t link_count_ = 0;
};

}  // namespace whofreed::cpython
