#include "agent/gpu/pool_blocks.h"

#include <algorithm>
#include <bit>

#include "agent/base/lock.h"
#include "agent/gpu/address_table.h"
#include "agent/gpu/cuda_driver.h"
#include "agent/gpu/stack_scrubber.h"
#include "agent/thread/per_thread.h"

namespace whofreed::agent::gpu {
namespace {

using protocol::GpuMemory;
using protocol::Range;

constexpr size_t kQuarantineCapacity = 16;
// A dangling address is taken shortly before its launch, so a block is quarantined for few allocations.
constexpr uint64_t kQuarantineAllocationCount = 64;
// How far the quarantine may raise the pool's peak of live bytes.
constexpr int64_t kMaxExtraPeakBytes = 64 * kMiB;

// Requires LockId::kGpu.
class Quarantine {
 public:
  void on_allocate(Range range) { live_bytes_ += static_cast<int64_t>(range.size); }

  // Samples each free site's first few blocks and then ever fewer, so that a steady state pays nothing.
  void on_free(Range range, protocol::CallSiteInfo site, bool is_eligible) {
    live_bytes_ -= static_cast<int64_t>(range.size);
    if (!is_eligible) return;
    const uint32_t count =
        ++free_counts_[(arch::compute_fibonacci_hash(site.get_stack_key()) >> 32) % free_counts_.size()];
    if (count <= 4 || std::has_single_bit(count))
      entries_[entry_count_++ % entries_.size()] = {range, allocation_count_ + kQuarantineAllocationCount};
  }

  [[nodiscard]] bool should_displace(Range range) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) { return overlaps(entry, range); }) &&
           live_bytes_ + static_cast<int64_t>(range.size) <= peak_bytes_ + kMaxExtraPeakBytes;
  }

  // Call when the program receives `range`, after the displaced blocks were released.
  void on_hand_out(Range range) {
    for (Entry& entry : entries_) {
      if (overlaps(entry, range)) entry = {};
    }
    ++allocation_count_;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  }

 private:
  struct Entry {
    Range range;
    uint64_t expiry_count;
  };

  [[nodiscard]] bool overlaps(const Entry& entry, Range range) const {
    return allocation_count_ < entry.expiry_count && entry.range.start < range.end() &&
           range.start < entry.range.end();
  }

  std::array<Entry, kQuarantineCapacity> entries_{};
  std::array<uint32_t, 16'384> free_counts_{};
  uint64_t entry_count_ = 0;
  uint64_t allocation_count_ = 0;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
};

struct Pools {
  Quarantine quarantine;
  AddressTable ranges_by_owner;
};
constinit Pools pools{};

// If the pool throws, the next allocation releases these.
struct DisplacedBlocks {
  std::array<PoolBlock, kQuarantineCapacity> blocks;
  size_t count;
  bool is_releasing;
};
constinit PerThread<DisplacedBlocks> displaced_blocks;
WHOFREED_REGISTER_PER_THREAD(displaced_blocks);

bool is_private_pool_active() {
  return cuda::driver.capture_count > 0 || cuda::driver.private_pool_count > 0;
}

// Another block of `size` must not be what exhausts the device.
bool has_device_headroom(size_t size) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  return cuda::driver.get_memory_info != nullptr &&
         cuda::driver.get_memory_info(&free_bytes, &total_bytes) == 0 &&
         free_bytes >= kQuarantineCapacity * (size + kMaxExtraPeakBytes);
}

void release_displaced(DisplacedBlocks& displaced) {
  displaced.is_releasing = true;
  while (displaced.count > 0) {
    const PoolBlock block = displaced.blocks[--displaced.count];
    block.release(block);
  }
  displaced.is_releasing = false;
}

void log_free(const Call& call, GpuMemory memory, Range range, Word owner) {
  ThreadState* thread = current_thread_state;
  const bool is_displaced = thread != nullptr && displaced_blocks.get_state(*thread).is_releasing;
  const protocol::CallSiteInfo site = is_displaced ? protocol::CallSiteInfo() : call.capture_call_site();
  note_stack_word(range.start);
  call.log({.type = GpuRecordType::kFree,
            .memory = memory,
            .handle = range.start,
            .owner = owner,
            .call_site = site});
  if (memory != GpuMemory::kDevicePool) return;
  const Lock lock(LockId::kGpu);
  pools.quarantine.on_free(range, site, !is_displaced);
}

}  // namespace

void log_pool_allocation(const Call& call, GpuMemory memory, Range range, Word owner) {
  {
    const Lock lock(LockId::kGpu);
    if (owner != 0) {
      pools.ranges_by_owner.remove(owner);
      pools.ranges_by_owner.insert(owner, range);
    }
    if (memory == GpuMemory::kDevicePool) pools.quarantine.on_allocate(range);
  }
  call.log({.type = GpuRecordType::kAllocate,
            .flags = cuda::driver.private_pool_count > 0 ? GpuRecord::kPrivate : GpuRecord::kNoFlags,
            .memory = memory,
            .handle = range.start,
            .size = range.size,
            .owner = owner,
            .call_site = call.capture_call_site()});
}

void log_pool_free(const Call& call, GpuMemory memory, Range range) { log_free(call, memory, range, 0); }

void log_owned_pool_free(const Call& call, GpuMemory memory, Word owner) {
  if (const std::optional<Range> range = (Lock(LockId::kGpu), pools.ranges_by_owner.remove(owner)))
    log_free(call, memory, *range, owner);
}

PoolBlock allocate_outside_quarantine(const Call& call, PoolBlock (*allocate)(const Call& call),
                                      void (*on_retry_failure)()) {
  ThreadState* thread = get_or_create_thread_state();
  if (thread == nullptr) return allocate(call);
  DisplacedBlocks& displaced = displaced_blocks.get_state(*thread);
  release_displaced(displaced);
  PoolBlock block = allocate(call);
  while (block.range.size != 0 && displaced.count < displaced.blocks.size() && !is_private_pool_active() &&
         (Lock(LockId::kGpu), pools.quarantine.should_displace(block.range)) &&
         (displaced.count > 0 || has_device_headroom(block.range.size))) {
    displaced.blocks[displaced.count++] = block;
    block = allocate(call);
    if (block.handle[0] == 0 && displaced.count > 0) {
      if (on_retry_failure != nullptr) on_retry_failure();
      block = displaced.blocks[--displaced.count];
      break;
    }
  }
  for (const PoolBlock& other : std::span(displaced.blocks).first(displaced.count))
    call.log({.type = GpuRecordType::kDisplace, .handle = other.range.start, .owner = block.range.start});
  release_displaced(displaced);
  const Lock lock(LockId::kGpu);
  pools.quarantine.on_hand_out(block.range);
  return block;
}

}  // namespace whofreed::agent::gpu
