#include "agent/cpython/frame_walk.h"

namespace whofreed::agent::cpython {

// NOLINTNEXTLINE(misc-no-recursion): bounded by `import_depth`
[[gnu::noinline]] void walk_through_imports(WalkState& state, uintptr_t innermost_frame,
                                            ImportCacheMiss cache_miss, int import_depth) {
  constexpr int kMaxImportDepth = 100;
  const auto walk_from = [&](uintptr_t start_frame) {
    return walk_frames(state, *interpreter.layout, start_frame);
  };
  CachedImport import_entry = *cache_miss.import_entry;
  if (import_depth < kMaxImportDepth) {
    if (const ImportCacheMiss outer_miss = walk_from(cache_miss.resume_frame);
        outer_miss.import_entry != nullptr) {
      walk_through_imports(state, cache_miss.resume_frame, outer_miss, import_depth + 1);
    }
    import_entry.callers_id = store_frames(state.frame_buffer, false).id;
  }
  *cache_miss.import_entry = import_entry;
  walk_from(innermost_frame);
}

}  // namespace whofreed::agent::cpython
