#include "agent/contracts/shield.h"

#include <atomic>
#include <utility>

#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/base/region.h"
#include "agent/contracts/handle_set.h"
#include "agent/heap/heap.h"
#include "agent/stacks/capture.h"
#include "agent/thread/per_thread.h"
#include "agent/thread/runtime.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::contracts::shield {
namespace {

using arch::TrampolineCallFrame;

using protocol::context::kReleaseDeferred;

// The interval between a wrapper's last use and the call that receives its handle is microseconds, unless the
// thread is descheduled.
constexpr int64_t kGracePeriodNanoseconds = 1'000'000'000;
constexpr size_t kMaxDeferredReleases = size_t{1} << 20;
constexpr size_t kMaxArrayHandles = 4096;

struct DeferredRelease {
  uintptr_t trampoline_address;  // 0 once the release has run ahead of queue order
  uintptr_t handle;
  int64_t deadline;
};

// A ring buffer of DeferredRelease entries, modified under LockId::kDeferredReleases.
struct ReleaseQueue {
  Region region;
  uint64_t head = 0;
  uint64_t tail = 0;
};
constinit ReleaseQueue queue;

// A thread's outermost call of a contract function.
struct ActiveCall {
  std::atomic<int64_t> start_time;  // 0 outside such a call
  std::atomic<uintptr_t> return_address_slot;
  std::atomic<uintptr_t> return_address;

  // A call that ended without on_call_exit is recognized once its return address has been overwritten.
  [[nodiscard]] bool is_running() const {
    return start_time != 0 && arch::safe_load(return_address_slot) == return_address;
  }

  void on_thread_exit() { start_time = 0; }
};
constinit PerThread<ActiveCall> active_calls;
WHOFREED_REGISTER_PER_THREAD(active_calls);

// Holds compute_block_key() of the live handles that a `create_memory_only` function returned.
constinit HandleSet memory_only_handles;
// The handles that a finalizer released without deferral.
constinit HandleSet finalized_handles;

constinit thread_local bool is_releasing = false;

DeferredRelease& get_queue_entry(uint64_t sequence_number) {
  return reinterpret_cast<DeferredRelease*>(
      process.address_map.get_deferred_releases_address())[sequence_number % kMaxDeferredReleases];
}

int64_t get_coarse_time() { return read_clock_ns(CLOCK_MONOTONIC_COARSE); }

bool is_in_finalizer() {
  return runtime::is_finalizer_thread() || (runtime::get_context() & protocol::context::kCollecting) != 0;
}

// Returns null unless `handle` is the start of a live block: a handle inside a library's own pool has no
// metadata of its own.
protocol::AllocationMetadata* find_handle_metadata(uintptr_t handle) {
  protocol::AllocationMetadata* metadata = heap::find_live_block(handle).metadata;
  return metadata != nullptr && heap::is_live_block_start(reinterpret_cast<void*>(handle)) ? metadata
                                                                                           : nullptr;
}

// Includes the allocation site, because a library can free a handle internally and reuse its address.
uint64_t compute_block_key(uintptr_t handle) {
  const protocol::AllocationMetadata* metadata = find_handle_metadata(handle);
  return handle ^ (metadata != nullptr ? metadata->allocation_site.get_stack_key() << 16 : 0);
}

void run_deferred_release(DeferredRelease deferred) {
  if (deferred.trampoline_address == 0) return;
  if (protocol::AllocationMetadata* metadata = find_handle_metadata(deferred.handle))
    metadata->context &= ~kReleaseDeferred;
  const bool was_releasing = std::exchange(is_releasing, true);
  reinterpret_cast<void (*)(uintptr_t)>(deferred.trampoline_address)(deferred.handle);
  is_releasing = was_releasing;
}

// A call that began before a release's deadline may have received the handle, so the release waits for it.
void flush_expired_releases() {
  const auto pop_expired = [](int64_t cutoff_time) {
    const Lock lock(LockId::kDeferredReleases);
    const bool is_expired = queue.head != queue.tail && (get_queue_entry(queue.head).deadline < cutoff_time ||
                                                         queue.tail - queue.head >= kMaxDeferredReleases);
    return is_expired ? std::optional(get_queue_entry(queue.head++)) : std::nullopt;
  };
  int64_t cutoff_time = get_coarse_time();
  if (queue.head == queue.tail ||
      (get_queue_entry(queue.head).deadline >= cutoff_time && queue.tail - queue.head < kMaxDeferredReleases))
    return;
  for (size_t i = 0; i < get_thread_state_count(); ++i) {
    const ActiveCall& active_call = active_calls.get_state(get_thread_state(i));
    if (const int64_t start_time = active_call.start_time; start_time != 0 && active_call.is_running())
      cutoff_time = std::min(cutoff_time, start_time);
  }
  while (const std::optional<DeferredRelease> deferred = pop_expired(cutoff_time))
    run_deferred_release(*deferred);
}

// Runs the deferred releases of handles owned by `owner_type`, or all of them if it is null. Without the
// shield they precede the owner's release, and that order must be preserved.
void flush_owned_releases(const HandleType* owner_type) {
  for (uint64_t sequence_number = queue.head;
       sequence_number < std::atomic_ref(queue.tail).load(std::memory_order_relaxed); ++sequence_number) {
    DeferredRelease deferred{};
    {
      const Lock lock(LockId::kDeferredReleases);
      const Function* function =
          sequence_number >= queue.head
              ? find_contract_trampoline(get_queue_entry(sequence_number).trampoline_address).function
              : nullptr;
      if (function != nullptr && (owner_type == nullptr || function->type->owner_type == owner_type))
        std::swap(deferred, get_queue_entry(sequence_number));
    }
    run_deferred_release(deferred);
  }
}

bool is_owner_type(const HandleType* type) {
  return std::ranges::any_of(get_functions(),
                             [&](const Function& function) { return function.type->owner_type == type; });
}

bool defer_release(const ContractTrampoline& trampoline, const TrampolineCallFrame& call,
                   ThreadState& thread) {
  flush_expired_releases();
  const uintptr_t handle = call.get_argument(0);
  const protocol::CallSiteInfo call_site =
      stacks::capture_call_site(thread, call.get_caller(), protocol::InterceptedFunction::kUnnamed).info;
  const Lock lock(LockId::kDeferredReleases);
  if (queue.tail - queue.head >= kMaxDeferredReleases ||
      !queue.region.ensure_mapped(process.address_map.get_deferred_releases_address(),
                                  kMaxDeferredReleases * sizeof(DeferredRelease), protocol::kGiB))
    return false;
  // Rewind an empty queue, so that it touches as few pages as possible.
  if (queue.head == queue.tail) queue.head = queue.tail = 0;
  get_queue_entry(queue.tail++) = {trampoline.entry_address, handle,
                                   get_coarse_time() + kGracePeriodNanoseconds};
  if (protocol::AllocationMetadata* metadata =
          trampoline.function->type->is_refcounted ? nullptr : find_handle_metadata(handle)) {
    metadata->free_site = call_site;
    metadata->label = process.label_index;
    metadata->context |= kReleaseDeferred;
  }
  return true;
}

// Returns whether the release should run now.
bool handle_release(const ContractTrampoline& trampoline, const TrampolineCallFrame& call,
                    ThreadState& thread) {
  const Function& function = *trampoline.function;
  if (const uintptr_t handle = call.get_argument(0); handle != 0) {
    const bool is_memory_only =
        function.type->is_memory_only || memory_only_handles.erase(compute_block_key(handle));
    if (is_in_finalizer()) {
      if (is_memory_only && function.role == ContractToken::kRelease &&
          defer_release(trampoline, call, thread))
        return false;
      finalized_handles.insert(handle);
    }
  }
  if (is_owner_type(function.type)) flush_owned_releases(function.type);
  return true;
}

template <class Visitor>
void for_each_used_handle(const Function& function, const TrampolineCallFrame& call, Visitor visitor) {
  if (function.handle_argument == 0) return;
  const uint64_t argument = call.get_argument(function.handle_argument - 1);
  if (function.length_argument == 0) {
    if (argument != 0) visitor(argument);
    return;
  }
  const size_t handle_count = static_cast<uint32_t>(call.get_argument(function.length_argument - 1));
  for (size_t i = 0; argument != 0 && i < std::min(handle_count, kMaxArrayHandles); ++i) {
    if (const uintptr_t handle = arch::safe_load(argument + (i * kWordSize))) visitor(handle);
  }
}

// Returns whether `handle` was reported. A freed `handle` is reported only if `should_report_freed`.
bool report_if_released(const Function& function, uintptr_t handle, bool should_report_freed) {
  using enum protocol::MessageType;
  const protocol::AllocationMetadata* metadata = find_handle_metadata(handle);
  const bool is_deferred = metadata != nullptr && (metadata->context & kReleaseDeferred) != 0;
  const bool is_freed = should_report_freed && process.address_map.contains(handle) &&
                        heap::find_live_block(handle).metadata == nullptr;
  if (!is_deferred && !is_freed) return false;
  supervisor_client::send_request(is_deferred ? kUseAfterDeferredRelease : kFreedBufferArgument, handle,
                                  function.name);
  return true;
}

// dlclose may unmap the release functions.
constexpr ModuleObserver kShieldObserver{.before_dlclose = [] { flush_owned_releases(nullptr); }};
WHOFREED_REGISTER_MODULE_OBSERVER(kShieldObserver);

}  // namespace

bool on_call_entry(const ContractTrampoline& trampoline, TrampolineCallFrame& call) {
  ThreadState* thread = get_or_create_thread_state();
  const Function& function = *trampoline.function;
  if (thread == nullptr || is_releasing) return true;
  if ((function.role == ContractToken::kRelease || function.role == ContractToken::kImmediateRelease) &&
      !handle_release(trampoline, call, *thread))
    return false;
  const auto return_address_slot = reinterpret_cast<uintptr_t>(&call.caller_return_address);
  ActiveCall& active_call = active_calls.get_state(*thread);
  if (!active_call.is_running() || return_address_slot >= active_call.return_address_slot) {
    active_call.return_address_slot.store(return_address_slot, std::memory_order_relaxed);
    active_call.return_address.store(call.caller_return_address, std::memory_order_relaxed);
    active_call.start_time.store(get_coarse_time(), std::memory_order_release);
  }
  // `handler_data` counts the reported handles, so that on_call_exit does not repeat a report.
  for_each_used_handle(function, call, [&](uintptr_t handle) {
    if (function.role == ContractToken::kUseWithEffects) memory_only_handles.erase(compute_block_key(handle));
    if (report_if_released(function, handle, true)) ++call.handler_data;
  });
  return true;
}

void on_call_exit(const ContractTrampoline& trampoline, const TrampolineCallFrame& call, uint64_t result) {
  const Function& function = *trampoline.function;
  if (function.role == ContractToken::kMemoryOnlyCreate && find_handle_metadata(result) != nullptr)
    memory_only_handles.insert(compute_block_key(result));
  // A function or its callback may itself release the handle, so only a finalizer's release counts here.
  if (call.handler_data == 0) {
    for_each_used_handle(function, call, [&](uintptr_t handle) {
      report_if_released(function, handle, finalized_handles.contains(handle));
    });
  }
  if (current_thread_state == nullptr) return;
  ActiveCall& active_call = active_calls.get_state(*current_thread_state);
  if (reinterpret_cast<uintptr_t>(&call.caller_return_address) >= active_call.return_address_slot)
    active_call.start_time.store(0, std::memory_order_relaxed);
}

}  // namespace whofreed::agent::contracts::shield
