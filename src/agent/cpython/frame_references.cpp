#include "agent/cpython/frame_references.h"

namespace whofreed::agent::cpython {
namespace {

constexpr size_t kMaxCountedFrames = 1024;
constexpr size_t kMaxCountedLocals = 4096;

// 3.11.0 releases a frame's variables, without clearing them, while the frame is still linked.
bool are_linked_frames_consistent() {
  constexpr unsigned long kVersion3111 = 0x03'0b'01'00;
  return interpreter.layout->minor_version != 11 ||
         arch::safe_load(find_export("Py_Version")) >= kVersion3111;
}

// Returns 0 for a frame that a tp_traverse may have visited: a tracked frame object, or a generator's frame.
size_t count_unvisited_locals(const VisitCountTable& visit_table, const RawFrame& frame) {
  const Layout& layout = *interpreter.layout;
  if (layout.frame.value_stack != kAbsent) {
    if (visit_table.find(frame.address) != nullptr) return 0;
    return (arch::safe_load(frame.address + layout.frame.value_stack) -
            (frame.address + layout.frame.locals)) /
           kWordSize;
  }
  // In 3.11, `owner` follows `is_entry`. It is FRAME_OWNED_BY_THREAD, or 0, for an ordinary call.
  const int owner_offset = layout.frame.owner != kAbsent ? layout.frame.owner : layout.frame.is_entry + 1;
  if (arch::safe_load<uint8_t>(frame.address + owner_offset) != 0) return 0;
  return arch::safe_load<uint32_t>(frame.code + layout.code.local_count);
}

}  // namespace

void count_local_variables(const VisitCountTable& visit_table) {
  if (!are_linked_frames_consistent()) return;
  const Layout& layout = *interpreter.layout;
  LocalFrameWalker walker(
      kLocalMemory, layout,
      LocalFrameWalker::read_innermost_frame(kLocalMemory, layout, get_own_thread_state()));
  for (size_t frame_count = 0; frame_count < kMaxCountedFrames && !walker.is_done(); ++frame_count) {
    const RawFrame frame = walker.read_next_frame();
    const size_t local_count = count_unvisited_locals(visit_table, frame);
    for (size_t i = 0; i < local_count && local_count <= kMaxCountedLocals; ++i) {
      // From 3.14 a borrowed reference has a tag, so it matches no entry.
      const Object value = arch::safe_load(frame.address + layout.frame.locals + (i * kWordSize));
      VisitCountTable::Entry* entry = value == 0 ? nullptr : visit_table.find(value);
      if (entry != nullptr && entry->is_tracked && entry->local_count < UINT16_MAX) ++entry->local_count;
    }
  }
}

}  // namespace whofreed::agent::cpython
