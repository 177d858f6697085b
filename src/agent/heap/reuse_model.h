// Estimates when glibc would have reused freed memory, so that tags and fills change only what glibc would
// have changed: a freed block is tagged when an allocation would have overwritten it, and a new block is
// filled only if it would have held an earlier block's contents.
//
// Like glibc, each thread keeps the latest frees of each small size for its next allocations of that size.
// All other freed memory serves any size.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "agent/heap/slots.h"
#include "agent/heap/untagged_slots.h"

namespace whofreed::agent::heap {

enum class NativeContents : uint8_t {
  kZero,         // memory that is new from the kernel
  kCachedChunk,  // an earlier block's, except that glibc zeroes the second word
  kStale,        // an earlier block's
};

class ReuseModel {
 public:
  // Call before allocating `bytes` in a slot of `size_class`, or on guarded pages instead of one.
  [[gnu::always_inline]] NativeContents allocate_small(const slots::ThreadCache& cache, size_t bytes,
                                                       size_t size_class) {
    const size_t bin = get_bin(bytes);
    if (bin < kBinCount && cached_counts_[bin] != 0) [[likely]] {
      const slots::Slot slot = cached_slots_[bin][--cached_counts_[bin]];
      if (slot.span != nullptr) [[likely]] {
        tag_cached_slot(slot);
      }
      return NativeContents::kCachedChunk;
    }
    protocol::Span* span = cache.cursors[size_class].span;
    if (prepaid_counts_[size_class] != 0) {
      --prepaid_counts_[size_class];
    } else if (span != nullptr && untagged_slots::is_marked(*span)) {
      prepaid_counts_[size_class] = std::max<size_t>(untagged_slots::tag_span(*span), 1) - 1;
    }
    const NativeContents contents = allocate_uncached(cache, get_chunk_size(bin));
    return is_unpredictable(bin) ? NativeContents::kStale : contents;
  }

  NativeContents allocate_uncached(const slots::ThreadCache& cache, size_t bytes) {
    if (free_bytes_ < bytes && !borrow_free_bytes(bytes)) return NativeContents::kZero;
    free_bytes_ -= bytes;
    reused_bytes_ += bytes;
    if (reused_bytes_ >= kTaggingStepBytes) [[unlikely]] {
      untagged_slots::tag_spans(cache, std::exchange(reused_bytes_, 0));
    }
    return NativeContents::kStale;
  }

  // Takes over a freed `slot`, of which only the head is tagged. `slot.span` is null for a block that needs
  // no further tags.
  [[gnu::always_inline]] void free_small(slots::Slot slot, size_t bytes) {
    const size_t bin = get_bin(bytes);
    if (bin < kBinCount && cached_counts_[bin] < kCacheCapacity) [[likely]] {
      if (!has_freed_bin(bin)) [[unlikely]] {
        freed_bin_mask |= uint64_t{1} << bin;
      }
      if (slot.span != nullptr) slot.set_state(slots::state::kCached);
      cached_slots_[bin][cached_counts_[bin]++] = slot;
      return;
    }
    if (slot.span != nullptr) untagged_slots::add_slot(slot);
    free_uncached(get_chunk_size(bin));
  }

  void free_uncached(size_t bytes) {
    free_bytes_ += bytes;
    if (free_bytes_ > 2 * kTransferBytes) [[unlikely]] {
      shared_free_bytes.fetch_add(std::exchange(free_bytes_, kTransferBytes) - kTransferBytes);
    }
  }

  // For a block whose old size is not cached. glibc often resizes those in place.
  NativeContents resize(const slots::ThreadCache& cache, size_t old_bytes, size_t bytes) {
    if (bytes > old_bytes) return allocate_uncached(cache, bytes - old_bytes);
    free_uncached(old_bytes - bytes);
    return NativeContents::kStale;
  }

  void flush_caches();

  static constexpr bool is_cached_size(size_t bytes) { return get_bin(bytes) < kBinCount; }

  // Returns whether glibc would give a kZero block of `bytes` a mapping of its own.
  static bool is_mapped_separately(size_t bytes);
  // Call when such a block is freed.
  static void raise_mmap_threshold(size_t bytes);
  // For mallopt, which also stops the threshold from rising.
  static void set_mmap_threshold(size_t bytes);

 private:
  static constexpr size_t kBinCount = 64;
  // glibc's thread cache has 7 entries, and its fast bins continue in the same order.
  static constexpr size_t kCacheCapacity = 16;
  static constexpr size_t kTaggingStepBytes = 16 * kKiB;
  static constexpr size_t kTransferBytes = 128 * kKiB;

  // glibc's chunk sizes, which include a header word, are the multiples of 16 from 32 on.
  static constexpr size_t get_bin(size_t bytes) { return (std::max<size_t>(bytes, 9) - 9) / 16; }
  static constexpr size_t get_chunk_size(size_t bin) { return 32 + (16 * bin); }

  static bool has_freed_bin(size_t bin) {
    return ((freed_bin_mask.load(std::memory_order_relaxed) >> bin) & 1) != 0;
  }

  // After megabytes of frees, whether glibc has a used chunk of a size that the program frees depends on
  // fragmentation and on the threads' arenas. The program cannot count on zeros there.
  static bool is_unpredictable(size_t bin) {
    return bin < kBinCount && has_freed_bin(bin) && spans::epoch.load(std::memory_order_relaxed) != 0;
  }

  [[gnu::always_inline]] static void tag_cached_slot(slots::Slot slot) {
    protocol::AllocationMetadata& metadata = slot.get_metadata();
    const uintptr_t start = slot.get_start();
    slot.set_state(slots::state::kBusy);
    arch::order_stores();
    if (!poisoning::tag_remaining_words(metadata, start, metadata.requested_size)) [[unlikely]] {
      slot.set_state(slots::state::kCached);
      report_checksum_mismatch(metadata, start);
    }
    slots::quarantine_slot(slot, 0);
  }

  bool borrow_free_bytes(size_t bytes) {
    return shared_free_bytes.load(std::memory_order_relaxed) != 0 && transfer_shared_bytes(bytes);
  }
  bool transfer_shared_bytes(size_t bytes);

  alignas(64) static inline constinit std::atomic<uint64_t> freed_bin_mask = 0;
  alignas(64) static inline constinit std::atomic<size_t> shared_free_bytes = 0;

  size_t free_bytes_;    // freed, not cached, and not allocated again
  size_t reused_bytes_;  // allocated from `free_bytes_` since the last call of tag_spans
  std::array<uint8_t, kBinCount> cached_counts_;
  // tag_span tags a whole span at once. This many further allocations of the class tag nothing in return.
  std::array<uint16_t, kSizeClassCount> prepaid_counts_;
  std::array<std::array<slots::Slot, kCacheCapacity>, kBinCount> cached_slots_;
};

}  // namespace whofreed::agent::heap
