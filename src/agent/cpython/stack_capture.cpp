#include "agent/cpython/stack_capture.h"

#include <utility>

#include "agent/cpython/api.h"
#include "agent/cpython/code_records.h"
#include "agent/cpython/frame_walk.h"
#include "agent/cpython/gil_check.h"
#include "agent/cpython/interpreter.h"
#include "agent/cpython/lifecycle.h"
#include "agent/cpython/refcount_check_scheduler.h"
#include "agent/cpython/weakref_callback.h"
#include "agent/thread/per_thread.h"

namespace whofreed::agent::cpython {
namespace {

// Marks a cache entry whose `location_id` is the number of further frames to hash.
constexpr ManagedLocation::Flag kNeedsMoreFrames = ManagedLocation::kPrivate;

struct ThreadCache {
  // The cached result of the walk for raw frames with this `hash`.
  struct LocationEntry {
    uint64_t hash;
    ManagedLocation location;
  };

  protocol::DepotId last_c_api_location;
  WalkState walk;
  std::array<LocationEntry, 8192> locations;
};
constinit PerThread<ThreadCache> thread_caches;
WHOFREED_REGISTER_PER_THREAD(thread_caches);

// Hashes the raw frames, which is much cheaper than decoding them.
class FrameHasher {
 public:
  static constexpr size_t kInitialFrameCount = 4;

  explicit FrameHasher(uintptr_t innermost_frame) : frame_(innermost_frame) {
    hash_.add_word(get_code_generation());
  }

  ThreadCache::LocationEntry& hash_frames(size_t frame_count, ThreadCache& cache, const Layout& layout) {
    for (size_t i = 0; i < frame_count && frame_ != 0; ++i) {
      hash_.add_word(LocalFrameWalker::compute_signature(kLocalMemory, layout, frame_));
      frame_ = arch::safe_load(frame_ + layout.frame.back);
    }
    hash_.add_word(frame_ == 0 ? 1 : 2);
    return cache.locations[get_bucket_index(get_hash()) % cache.locations.size()];
  }

  [[nodiscard]] uint64_t get_hash() const { return hash_.get_value(); }

 private:
  stacks::RecordHash hash_{stacks::RecordKind::kLocation};
  uintptr_t frame_;
};

void cache_location(ThreadCache& cache, const Layout& layout, uintptr_t innermost_frame,
                    ManagedLocation location) {
  FrameHasher hasher(innermost_frame);
  ThreadCache::LocationEntry* entry = &hasher.hash_frames(FrameHasher::kInitialFrameCount, cache, layout);
  if (cache.walk.frame_buffer.link_count > FrameHasher::kInitialFrameCount) {
    // Stacks with the same initial frames share this entry, so it stores the maximum count that they need.
    const bool has_cached_count =
        entry->hash == hasher.get_hash() && entry->location.has_flag(kNeedsMoreFrames);
    const uint32_t extra_frame_count =
        std::max<uint32_t>(cache.walk.frame_buffer.link_count - FrameHasher::kInitialFrameCount,
                           has_cached_count ? entry->location.location_id : 0);
    *entry = {hasher.get_hash(), {extra_frame_count, kNeedsMoreFrames}};
    entry = &hasher.hash_frames(extra_frame_count, cache, layout);
  }
  *entry = {hasher.get_hash(), location};
}

template <size_t kLayoutIndex>
[[gnu::noinline, gnu::flatten]] ManagedLocation walk_and_cache(ThreadCache& cache,
                                                               uintptr_t innermost_frame) {
  constexpr Layout kLayout = kLayouts[kLayoutIndex];
  if (const ImportCacheMiss cache_miss = walk_frames(cache.walk, kLayout, innermost_frame);
      cache_miss.import_entry != nullptr) {
    walk_through_imports(cache.walk, innermost_frame, cache_miss, 0);
  }
  const FrameBuffer& frame_buffer = cache.walk.frame_buffer;
  schedule_checks();
  if (frame_buffer.header.frame_count == 0) return {.flags = frame_buffer.flags};
  stacks::depot::RecordHandle stored = stacks::depot::find_record(frame_buffer.hash);
  if (stored.id == 0) stored = try_store_location(frame_buffer);
  const ManagedLocation location{stored.id, stored.payload | frame_buffer.flags};
  if (stored.id != 0) cache_location(cache, kLayout, innermost_frame, location);
  return location;
}

// kLayout is a constant, so each Python version gets a loop without branches for the other versions.
template <size_t kLayoutIndex>
[[gnu::flatten]] ManagedLocation capture_with_layout(ThreadCache& cache) {
  constexpr Layout kLayout = kLayouts[kLayoutIndex];
  const bool is_gil_held = *whofreed_gil_condition.checked_word == whofreed_gil_condition.expected;
  const uintptr_t thread_state =
      is_gil_held ? whofreed_gil_condition.expected : get_own_thread_state(kLayout);
  const uintptr_t innermost_frame =
      thread_state == 0 ? 0 : LocalFrameWalker::read_innermost_frame(kLocalMemory, kLayout, thread_state);
  if (innermost_frame == 0) return {};
  FrameHasher hasher(innermost_frame);
  const ThreadCache::LocationEntry* entry =
      &hasher.hash_frames(FrameHasher::kInitialFrameCount, cache, kLayout);
  if (entry->hash == hasher.get_hash() && entry->location.has_flag(kNeedsMoreFrames))
    entry = &hasher.hash_frames(entry->location.location_id, cache, kLayout);
  if (entry->hash != hasher.get_hash()) [[unlikely]] {
    return walk_and_cache<kLayoutIndex>(cache, innermost_frame);
  }
  return entry->location;
}

constexpr auto kCaptureFunctions = []<size_t... kLayoutIndices>(std::index_sequence<kLayoutIndices...>) {
  return std::array{&capture_with_layout<kLayoutIndices>...};
}(std::make_index_sequence<kLayouts.size()>{});

}  // namespace

ManagedLocation capture_location(ThreadState& thread) {
  return kCaptureFunctions[interpreter.layout_index](thread_caches.get_state(thread));
}

ManagedLocation store_pending_location(ThreadState& thread, bool is_mixed) {
  ThreadCache& cache = thread_caches.get_state(thread);
  refcount_check::on_new_code_location();
  cache.walk.frame_buffer.header.in_weak_callback = is_in_weakref_callback() ? 1 : 0;
  const stacks::depot::RecordHandle stored = store_frames(cache.walk.frame_buffer, is_mixed);
  return {stored.id, stored.payload | cache.walk.frame_buffer.flags};
}

// An extension counts as active at the Python location from which it last called the C API.
bool is_extension_active(ThreadState& thread, ManagedLocation location) {
  ThreadCache& cache = thread_caches.get_state(thread);
  if (std::exchange(whofreed_gil_condition.was_entered, false))
    cache.last_c_api_location = location.location_id;
  return location.location_id == cache.last_c_api_location;
}

}  // namespace whofreed::agent::cpython
