#include "agent/heap/memory_usage.h"

#include <algorithm>

#include "agent/base/lock.h"
#include "agent/stacks/capture.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/thread_state.h"

namespace whofreed::agent::heap::memory_usage {
namespace {

struct MemoryUsage {
  std::atomic<int64_t> non_slot_bytes = 0;
  std::atomic<uint64_t> next_report_bytes = 16 * kMiB;
};
constinit MemoryUsage usage;

}  // namespace

// Clamp at 0: unmapping memory that was never counted must not hide later growth.
void add_mapped_bytes(int64_t delta_bytes) {
  if (usage.non_slot_bytes.fetch_add(delta_bytes) + delta_bytes < 0) usage.non_slot_bytes = 0;
}

void report_growth() {
  const uint64_t current_bytes =
      process.state_header->used_slot_bytes + std::max<int64_t>(usage.non_slot_bytes, 0);
  uint64_t threshold_bytes = usage.next_report_bytes.load(std::memory_order_relaxed);
  if (current_bytes < threshold_bytes || process.is_sandboxed || Lock::is_any_held_by_current_thread() ||
      stacks::is_capturing() || !usage.next_report_bytes.compare_exchange_strong(threshold_bytes, UINT64_MAX))
    return;
  usage.next_report_bytes =
      std::max(supervisor_client::send_request(protocol::MessageType::kHeapGrowth, current_bytes).block,
               current_bytes + (current_bytes / 8));
}

void record_allocation_failure(size_t bytes, protocol::CallSiteInfo call_site) {
  if (current_thread_state == nullptr) return;
  current_thread_state->allocation_failure = {bytes, call_site};
  current_thread_state->allocation_failure_time_ns = read_clock_ns();
}

}  // namespace whofreed::agent::heap::memory_usage
