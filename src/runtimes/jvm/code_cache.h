// Finds the unwind rule and the method of an address in HotSpot's code cache.
#pragma once

#include <optional>

#include "arch/registers.h"
#include "runtimes/jit_code.h"
#include "runtimes/jvm/layout.h"

namespace whofreed::jvm {

// The template interpreter's frame on x86-64.
inline constexpr runtimes::InterpretedFrameLayout kInterpretedFrameLayout{
    .caller_sp_offset = 1 * arch::kWordSize,
    .method_offset = 3 * arch::kWordSize,
    .bytecode_offset = 8 * arch::kWordSize};

// Returns the address of the CodeBlob that contains `pc`, or 0. The segment map of a code heap has one byte
// per segment, which is the backward distance toward the first segment of its block.
template <class Reader>
uintptr_t find_code_blob(const Reader& memory, const Layout& layout, uintptr_t pc) {
  constexpr uint32_t kMaxCodeHeaps = 8;
  constexpr uint8_t kFreeSegment = 0xff;
  constexpr int kMaxHops = 1 << 14;
  const auto read_word = [&](uintptr_t address) { return memory.template read<uintptr_t>(address); };
  const uintptr_t heaps = layout.heaps == 0 ? 0 : read_word(layout.heaps);
  for (uint32_t i = 0; heaps != 0 && i < std::min(memory.template read<uint32_t>(heaps), kMaxCodeHeaps);
       ++i) {
    const uintptr_t heap = read_word(read_word(heaps + layout.array_data) + (i * arch::kWordSize));
    const uintptr_t heap_start = read_word(heap + layout.heap_memory + layout.space_low);
    if (pc < heap_start || pc >= read_word(heap + layout.heap_memory + layout.space_high)) continue;
    const unsigned segment_shift = memory.template read<uint32_t>(heap + layout.heap_segment_shift) % 64;
    const uintptr_t segment_map = read_word(heap + layout.heap_segment_map + layout.space_low);
    uintptr_t segment = (pc - heap_start) >> segment_shift;
    for (int hop_count = 0; hop_count < kMaxHops; ++hop_count) {
      const auto back_offset = memory.template read<uint8_t>(segment_map + segment);
      if (back_offset == 0) return heap_start + (segment << segment_shift) + layout.block_header_bytes;
      if (back_offset == kFreeSegment || back_offset > segment) break;
      segment -= back_offset;
    }
  }
  return 0;
}

// Returns nullopt if `pc` is outside the code cache. A stub without a frame size maintains a frame pointer.
template <class Reader>
std::optional<runtimes::JitCode> describe_code(const Reader& memory, const Layout& layout, uintptr_t pc) {
  using arch::UnwindRule;
  const uintptr_t blob = find_code_blob(memory, layout, pc);
  if (blob == 0) return std::nullopt;
  runtimes::JitCode code{.location = {.pc = pc}, .interpreted_layout = &kInterpretedFrameLayout};
  const FixedString name(memory, memory.template read<uintptr_t>(blob + layout.blob_name));
  const auto frame_words = memory.template read<uint32_t>(blob + layout.frame_words);
  if (name.to_view() == "Interpreter") code.rule = {UnwindRule::kInterpreted, 2, 2};
  if (frame_words >= 2 && frame_words <= UnwindRule::kMaxOffsetWords)
    code.rule = {UnwindRule::kSpRelative, frame_words, 2};
  if (name.to_view().ends_with("nmethod")) {
    code.location.method = memory.template read<uintptr_t>(blob + layout.method);
    code.location.compile_id = memory.template read<uint32_t>(blob + layout.compile_id);
  }
  return code;
}

}  // namespace whofreed::jvm
