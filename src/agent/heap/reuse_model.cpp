#include "agent/heap/reuse_model.h"

#include <span>

namespace whofreed::agent::heap {
namespace {

// The default and the maximum of M_MMAP_THRESHOLD in mallopt(3).
constexpr size_t kDefaultMmapThreshold = 128 * kKiB;
constexpr size_t kMaxMmapThreshold = 32 * kMiB;

struct MmapThreshold {
  std::atomic<size_t> bytes = kDefaultMmapThreshold;
  std::atomic<bool> is_fixed = false;
};
constinit MmapThreshold mmap_threshold;

}  // namespace

void ReuseModel::flush_caches() {
  for (size_t bin = 0; bin < kBinCount; ++bin) {
    const size_t count = std::exchange(cached_counts_[bin], 0);
    for (const slots::Slot slot : std::span(cached_slots_[bin]).first(count)) {
      if (slot.span != nullptr) untagged_slots::add_slot(slot);
    }
    free_bytes_ += count * get_chunk_size(bin);
  }
  shared_free_bytes += std::exchange(free_bytes_, 0);
}

bool ReuseModel::transfer_shared_bytes(size_t bytes) {
  size_t shared_bytes = shared_free_bytes.load(std::memory_order_relaxed);
  size_t transferred_bytes = 0;
  do {
    if (free_bytes_ + shared_bytes < bytes) return false;
    transferred_bytes = std::min(shared_bytes, bytes - free_bytes_ + (kTransferBytes / 2));
  } while (!shared_free_bytes.compare_exchange_weak(shared_bytes, shared_bytes - transferred_bytes));
  free_bytes_ += transferred_bytes;
  return true;
}

bool ReuseModel::is_mapped_separately(size_t bytes) { return bytes >= mmap_threshold.bytes; }

void ReuseModel::raise_mmap_threshold(size_t bytes) {
  if (!mmap_threshold.is_fixed && bytes >= mmap_threshold.bytes && bytes < kMaxMmapThreshold)
    mmap_threshold.bytes = bytes + 1;
}

void ReuseModel::set_mmap_threshold(size_t bytes) {
  mmap_threshold.is_fixed = true;
  mmap_threshold.bytes = bytes;
}

}  // namespace whofreed::agent::heap
