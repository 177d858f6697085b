#include "agent/cpython/heap_refcount_watchpoint.h"

#include <atomic>
#include <csignal>
#include <utility>

#include "agent/base/pages.h"
#include "agent/cpython/api.h"
#include "agent/heap/heap.h"
#include "agent/heap/page_block_observer.h"
#include "agent/heap/page_slots.h"
#include "agent/stacks/capture.h"
#include "agent/thread/thread_state.h"
#include "arch/signal_frame.h"
#include "arch/single_step.h"

namespace whofreed::agent::cpython {
namespace {

using protocol::PageRecord;

// Each protected block uses additional memory mappings, and each write to it raises two signals.
constexpr int kMaxWatchpoints = 4096;
constexpr size_t kMaxReferrerWords = 64;

struct PendingWrite {
  PageRecord* record;
  protocol::RefcountEvent event;
  bool targets_refcount;
};

constinit std::atomic<int> watchpoint_count = 0;
constinit thread_local PendingWrite pending_write{};

uintptr_t get_object_address(const PageRecord& record) {
  return record.start + process.settings.watched_site.get_refcount_offset();
}

// Protects only the page that contains ob_refcnt, so that the kernel can still write to the data of a larger
// object.
bool protect_refcount_page(const PageRecord& record, int protection) {
  return arch::invoke_system_call(SYS_mprotect, get_object_address(record) & ~(kPageSize - 1), kPageSize,
                                  protection) == 0;
}

// Returns the allocation site of the object that is releasing `object`. A deallocator that releases a member
// still has its own object, whose reference count is 0, in a register. Among several candidates, the one that
// still points to `object` is preferred, and otherwise there is no answer. Built-in types are excluded: their
// objects come from free lists, so a block's allocation site may be that of an earlier object.
protocol::CallSiteInfo find_referrer(uintptr_t object, ucontext_t& context) {
  protocol::CallSiteInfo candidate_site;
  uint64_t candidate = 0;
  bool is_ambiguous = false;
  for (const uint64_t value : arch::to_registers(context).values) {
    const protocol::AllocationMetadata* metadata =
        value != object ? heap::find_live_block(value).metadata : nullptr;
    if (metadata == nullptr || interpreter.layout == nullptr ||
        get_object_reader().get_refcount(value) != 0 ||
        interpreter.address_range.contains(get_object_reader().get_type(value)) ||
        !get_object_reader().has_flag(get_object_reader().get_type(get_object_reader().get_type(value)),
                                      kTypeSubclassFlag)) {
      continue;
    }
    is_ambiguous = is_ambiguous || (candidate != 0 && candidate != value);
    candidate = value;
    candidate_site = metadata->allocation_site;
    const size_t word_count =
        std::min(heap::get_usable_size(reinterpret_cast<void*>(value)) / kWordSize, kMaxReferrerWords);
    for (size_t i = 0; i < word_count; ++i) {
      if (arch::safe_load(value + (i * kWordSize)) == object) return metadata->allocation_site;
    }
  }
  return is_ambiguous ? protocol::CallSiteInfo() : candidate_site;
}

void set_refcount_watchpoint(PageRecord& record, stacks::SamplingPriority priority) {
  if (priority != stacks::SamplingPriority::kWatched || !process.settings.watched_site.has_refcount()) return;
  if (watchpoint_count >= kMaxWatchpoints ||
      record.size < process.settings.watched_site.get_refcount_offset() + kWordSize)
    return;
  record.has_refcount_watchpoint = true;
  ++watchpoint_count;
  protect_refcount_page(record, PROT_READ);
}

constexpr heap::PageBlockObserver kWatchpointObserver{.on_allocate = set_refcount_watchpoint,
                                                      .before_release = clear_refcount_watchpoint};
WHOFREED_REGISTER_PAGE_BLOCK_OBSERVER(kWatchpointObserver);

}  // namespace

void clear_refcount_watchpoint(PageRecord& record) {
  if (!record.has_refcount_watchpoint) return;
  record.has_refcount_watchpoint = false;
  --watchpoint_count;
  protect_refcount_page(record, PROT_READ | PROT_WRITE);
}

[[gnu::noinline]] bool on_heap_watchpoint_fault(PageRecord& record, uintptr_t address, ucontext_t& context) {
  ThreadState* thread = current_thread_state;
  if (!record.has_refcount_watchpoint) return false;
  // Single-stepping is impossible if one copy instruction writes to two protected pages, or if the thread has
  // no ThreadState.
  if (pending_write.record != nullptr || thread == nullptr) {
    clear_refcount_watchpoint(record);
    return true;
  }
  const uintptr_t object = get_object_address(record);
  pending_write = {.record = &record,
                   .event = {.block = record.start, .refcount = arch::safe_load<int32_t>(object)},
                   .targets_refcount = address - object < kWordSize};
  if (pending_write.targets_refcount) {
    pending_write.event.call_site =
        stacks::capture_call_site(*thread, arch::get_caller(), protocol::InterceptedFunction::kUnnamed).info;
    pending_write.event.referrer_site = find_referrer(object, context);
    const uintptr_t running_state =
        interpreter.layout != nullptr ? interpreter.get_running_thread_state() : 0;
    pending_write.event.gil_held = running_state != 0 && running_state == get_own_thread_state() ? 1 : 0;
  }
  protect_refcount_page(record, PROT_READ | PROT_WRITE);
  arch::begin_single_step(context);
  return true;
}

bool on_heap_watchpoint_trap(ucontext_t& context) {
  PageRecord* record = std::exchange(pending_write.record, nullptr);
  if (record == nullptr) return false;
  arch::end_single_step(context);
  const auto refcount = arch::safe_load<int32_t>(get_object_address(*record));
  // Only a `delta` of 1 or -1 is recorded: the first write replaces the fill pattern to initialize the
  // object.
  const int64_t delta = int64_t{refcount} - pending_write.event.refcount;
  if (pending_write.targets_refcount && (delta == 1 || delta == -1)) {
    pending_write.event.refcount = refcount;
    pending_write.event.delta = static_cast<int16_t>(delta);
    const uint64_t sequence_number =
        std::atomic_ref(process.state_header->refcount_event_count).fetch_add(1, std::memory_order_relaxed);
    get_process_state().refcount_events[sequence_number % get_process_state().refcount_events.size()] =
        pending_write.event;
  }
  if (record->has_refcount_watchpoint) protect_refcount_page(*record, PROT_READ);
  return true;
}

}  // namespace whofreed::agent::cpython
