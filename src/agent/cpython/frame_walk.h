// Walks the Python frames of the calling thread and selects those to record. walk_frames is inline, so that a
// caller with a constant layout gets a loop without branches for the other versions.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "agent/cpython/api.h"
#include "agent/cpython/code_records.h"
#include "agent/cpython/location_records.h"
#include "agent/thread/runtime.h"

namespace whofreed::agent::cpython {

using protocol::ManagedFrame;
using runtime::ManagedLocation;

// The number of innermost library frames to keep. Beyond them, the walk only searches for user code.
inline constexpr size_t kMaxInnermostFrames = 32;
inline constexpr size_t kMaxFramesFromUserCode = 8;
inline constexpr size_t kMaxUserCodeDepth = 2;
inline constexpr size_t kMaxSkippedFrames = 2048;
static_assert(kMaxInnermostFrames + kMaxFramesFromUserCode <= FrameBuffer::kMaxFrames);

// A module body runs once, so its callers are walked only once.
struct CachedImport {
  uintptr_t frame;
  uintptr_t code;
  protocol::DepotId callers_id;
};

struct WalkState {
  FrameBuffer frame_buffer;
  std::array<CachedImport, 64> imports;
};

// The result of walk_frames, which fills `state.frame_buffer`. If the walk reaches an import that is not
// cached, `import_entry` is its cache entry, and its callers must still be walked from `resume_frame`.
struct ImportCacheMiss {
  CachedImport* import_entry = nullptr;
  uintptr_t resume_frame = 0;
};

struct ModuleBody {
  uintptr_t frame = 0;
  uintptr_t code = 0;
  uintptr_t caller_frame = 0;
};

// The callees of each line of a library's module bodies would be most of a large program's records.
inline stacks::RecordHash keep_only_module_line(FrameBuffer& frame_buffer, size_t frame_count) {
  const ManagedFrame module_body = frame_buffer.frames[frame_count - 1];
  frame_buffer.frames[0] =
      ManagedFrame(module_body.get_code_id(), module_body.get_position(), module_body.is_entry_frame(), true);
  return stacks::RecordHash(stacks::RecordKind::kLocation).add_word(frame_buffer.frames[0].get_bits());
}

inline ManagedFrame make_managed_frame(CodeInfo code, const RawFrame& raw_frame, bool after_gap) {
  return {code.get_id(), code.has_flag(CodeInfo::kAnonymous) ? 0 : raw_frame.position,
          raw_frame.is_entry_frame, after_gap};
}

constexpr uint32_t compute_location_flags(bool is_importing, size_t max_frames) {
  return (is_importing ? ManagedLocation::kImporting : 0) |
         (max_frames <= kMaxUserCodeDepth + kMaxFramesFromUserCode ? ManagedLocation::kUserCode : 0);
}

[[gnu::always_inline]] inline ImportCacheMiss walk_frames(WalkState& state, const Layout& layout,
                                                          uintptr_t innermost_frame) {
  FrameBuffer& frame_buffer = state.frame_buffer;
  LocalFrameWalker walker(kLocalMemory, layout, innermost_frame);
  stacks::RecordHash hash(stacks::RecordKind::kLocation);
  size_t frame_count = 0;
  size_t max_frames = FrameBuffer::kMaxFrames;  // lowered when user code is reached
  size_t skipped_count = 0;
  bool has_gap = false;
  bool is_importing = false;
  protocol::DepotId callers_id = 0;
  ModuleBody module_body;  // the last one visited

  while (!walker.is_done() && frame_count < max_frames) {
    const RawFrame raw_frame = walker.read_next_frame();
    const CodeInfo code = get_code_info(raw_frame.code);
    if (code.has_flag(CodeInfo::kUserCode))
      max_frames = std::min(max_frames, frame_count + kMaxFramesFromUserCode);
    if (!code.has_flag(CodeInfo::kRegular) || frame_count == kMaxInnermostFrames) [[unlikely]] {
      const bool is_import_machinery = code.has_flag(CodeInfo::kImportMachinery);
      const bool is_before_user_code = max_frames == FrameBuffer::kMaxFrames;
      is_importing = is_importing || (is_import_machinery && is_before_user_code);
      if (is_import_machinery && raw_frame.address == module_body.caller_frame) {
        CachedImport& import_entry =
            state.imports[(module_body.code / kCodeAlignment) % state.imports.size()];
        if (import_entry.frame != module_body.frame || import_entry.code != module_body.code) {
          import_entry = {module_body.frame, module_body.code, 0};
          return {&import_entry, raw_frame.address};
        }
        callers_id = import_entry.callers_id;
        if (frame_count > 1 && !has_gap && is_before_user_code && process.settings.exact == 0)
          hash = keep_only_module_line(frame_buffer, std::exchange(frame_count, 1));
        break;
      }
      if (!is_import_machinery && code.has_flag(CodeInfo::kModuleBody))
        module_body = {raw_frame.address, raw_frame.code, walker.get_next_frame_address()};
      // Skip importlib's frames: its lines, multiplied by the import statements, would be most of a large
      // program's records.
      if (code.get_id() == 0 || (frame_count == 0 && is_import_machinery) ||
          (frame_count == kMaxInnermostFrames && is_before_user_code)) {
        has_gap = true;
        if (++skipped_count == kMaxSkippedFrames) break;
        continue;
      }
    }
    const ManagedFrame frame = make_managed_frame(code, raw_frame, std::exchange(has_gap, false));
    frame_buffer.frames[frame_count++] = frame;
    hash.add_word(frame.get_bits());
  }
  const bool is_truncated = callers_id == 0 && (has_gap || !walker.is_done());
  frame_buffer.header = {callers_id, static_cast<uint16_t>(frame_count), static_cast<uint8_t>(is_truncated),
                         0};
  frame_buffer.flags = compute_location_flags(is_importing, max_frames);
  frame_buffer.link_count = walker.get_link_count();
  frame_buffer.hash = hash.add_word((uint64_t{callers_id} * 2) + (is_truncated ? 1 : 0));
  return {};
}

// Completes a walk from `innermost_frame` that returned `cache_miss`. `import_depth` starts at 0.
void walk_through_imports(WalkState& state, uintptr_t innermost_frame, ImportCacheMiss cache_miss,
                          int import_depth);

}  // namespace whofreed::agent::cpython
