// Records the calls of mprotect that deny write access, which the supervisor reads after a fatal fault.
#include <sys/syscall.h>

#include <atomic>

#include "agent/base/pages.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/heap/page_attributes.h"
#include "agent/hooks/mapping_history.h"

namespace whofreed::agent::hooks {
namespace {

void record_protection(protocol::Range range, protocol::CallSiteInfo call_site) {
  protocol::ProtectionHistory& history = get_process_state().protection_history;
  history.events[std::atomic_ref(history.event_count).fetch_add(1, std::memory_order_relaxed) %
                 history.events.size()] = {range, call_site, process.state_header->mapping_event_count};
}

}  // namespace

WHOFREED_HOOK int mprotect(void* start, size_t size, int protection) noexcept {
  if (protection != (PROT_READ | PROT_WRITE))
    heap::page_attributes::mark_blocks({reinterpret_cast<uintptr_t>(start), size});
  // Another library's mprotect may allocate, which would reenter an allocator that is still initializing.
  if (!can_capture_call_site()) return static_cast<int>(syscall(SYS_mprotect, start, size, protection));
  // JIT compilers make pages executable at a high rate, which would evict every other event.
  if ((protection & (PROT_WRITE | PROT_EXEC)) != 0) return real::mprotect(start, size, protection);
  const protocol::CallSiteInfo call_site =
      try_capture_call_site(arch::get_caller(), protocol::InterceptedFunction::kUnnamed);
  const int result = real::mprotect(start, size, protection);
  if (result == 0)
    record_protection({reinterpret_cast<uintptr_t>(start), round_up(size, kPageSize)}, call_site);
  return result;
}

}  // namespace whofreed::agent::hooks
