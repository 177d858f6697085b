#include "agent/gpu/host_memory.h"

#include <atomic>

#include "agent/base/lock.h"
#include "agent/base/process.h"
#include "agent/gpu/address_table.h"
#include "agent/gpu/record_log.h"
#include "agent/heap/heap.h"
#include "agent/heap/lifetime_observer.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::gpu {
namespace {

using protocol::AllocationMetadata;
using protocol::CallSiteInfo;
using protocol::GpuMemory;
using protocol::Range;

struct HostMemory {
  AddressTable heap_blocks;  // by the address of their metadata
  // A counting filter over the same keys, so that other frees take no lock.
  std::array<std::atomic<uint32_t>, 4096> key_counts;
  std::atomic<bool> has_mappings;
};
constinit HostMemory host_memory{};

std::atomic<uint32_t>& get_key_count(uintptr_t key) {
  return host_memory.key_counts[(arch::compute_fibonacci_hash(key) >> 32) % host_memory.key_counts.size()];
}

// Returns false if `block` was already tracked.
bool track_heap_block(const heap::LiveBlock& block) {
  const auto key = reinterpret_cast<uintptr_t>(block.metadata);
  const Lock lock(LockId::kGpu);
  if (!host_memory.heap_blocks.insert(key, block.range)) return false;
  ++get_key_count(key);
  return true;
}

void log_allocation(const Call& call, Range range, CallSiteInfo call_site) {
  call.log({.type = GpuRecordType::kAllocate,
            .memory = GpuMemory::kHost,
            .handle = range.start,
            .size = range.size,
            .call_site = call_site});
}

void log_free(Range range, CallSiteInfo call_site) {
  append_record({.type = GpuRecordType::kFree,
                 .memory = GpuMemory::kHost,
                 .handle = range.start,
                 .size = range.size,
                 .call_site = call_site});
}

void before_free(const AllocationMetadata& metadata, CallSiteInfo call_site) {
  const auto key = reinterpret_cast<uintptr_t>(&metadata);
  if (get_key_count(key).load(std::memory_order_relaxed) == 0) return;
  const std::optional<Range> range = (Lock(LockId::kGpu), host_memory.heap_blocks.remove(key));
  if (!range) return;
  --get_key_count(key);
  log_free(*range, call_site);
}

void before_unmap(Range range, CallSiteInfo call_site) {
  if (host_memory.has_mappings && !Lock::is_any_held_by_current_thread()) log_free(range, call_site);
}

constexpr heap::LifetimeObserver kHostMemoryObserver{
    .before_free = before_free, .before_unmap = before_unmap, .flush = flush_log};
WHOFREED_REGISTER_LIFETIME_OBSERVER(kHostMemoryObserver);

}  // namespace

void log_registered_range(const Call& call, Range range) {
  const heap::LiveBlock block = heap::find_live_block(range.start);
  if (block.metadata == nullptr) {
    host_memory.has_mappings = true;
    log_allocation(call, range, {});
    return;
  }
  track_heap_block(block);
  log_allocation(call, range, block.metadata->allocation_site);
}

void log_command_buffer(const Call& call, uintptr_t address) {
  if (const heap::LiveBlock block = heap::find_live_block(address); block.metadata != nullptr) {
    if (track_heap_block(block)) log_allocation(call, block.range, block.metadata->allocation_site);
  } else if (process.address_map.contains(address)) {
    supervisor_client::send_request(protocol::MessageType::kFreedBufferArgument, address,
                                    call.binding.interceptor->name);
  } else {
    log_registered_range(call, {address, 1});
  }
}

}  // namespace whofreed::agent::gpu
