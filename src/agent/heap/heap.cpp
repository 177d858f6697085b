#include "agent/heap/heap.h"

#include <cerrno>
#include <cstring>
#include <optional>

#include "agent/base/lock.h"
#include "agent/base/signals.h"
#include "agent/heap/block_metadata.h"
#include "agent/heap/canaries.h"
#include "agent/heap/fallback_allocator.h"
#include "agent/heap/guarded_pool_allocator.h"
#include "agent/heap/large_mmap_allocator.h"
#include "agent/heap/memory_usage.h"
#include "agent/heap/page_attributes.h"
#include "agent/heap/page_block_observer.h"
#include "agent/heap/page_release.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/recovery.h"
#include "agent/heap/reuse_model.h"
#include "agent/heap/sampler.h"
#include "agent/heap/slots.h"
#include "agent/heap/unsupervised_error.h"
#include "agent/stacks/capture.h"
#include "agent/thread/delays.h"
#include "agent/thread/per_thread.h"
#include "agent/thread/supervisor_client.h"
#include "debug/invariant.h"

namespace whofreed::agent::heap {
namespace {

using protocol::CallSiteInfo;
using protocol::kBlockAlignment;
using protocol::PageRecord;
using protocol::PageState;
using stacks::CapturedCallSite;
using stacks::SamplingPriority;

// The minimum size at which realloc remaps pages instead of copying them.
constexpr size_t kMinRemapBytes = kMiB;

struct Request {
  size_t bytes;
  size_t alignment = kBlockAlignment;
  CapturedCallSite call_site;
  NativeContents contents = NativeContents::kZero;
  bool is_zeroed = false;  // by calloc
  bool is_resize = false;

  [[nodiscard]] bool is_slot_eligible() const {
    return bytes <= kMaxSlotPayloadBytes && alignment <= kPageSize;
  }
  [[nodiscard]] size_t get_slot_class() const {
    return alignment == kBlockAlignment ? get_size_class(bytes) : get_aligned_size_class(bytes, alignment);
  }
  [[nodiscard]] bool needs_zeros() const {
    return is_zeroed || (contents == NativeContents::kZero && process.settings.poisons_at_once == 0);
  }
};

struct ThreadHeap {
  slots::ThreadCache slot_cache;
  ReuseModel reuse_model;
  Sampler sampler;

  void on_thread_exit() { reuse_model.flush_caches(); }
};
constinit PerThread<ThreadHeap> thread_heaps;
WHOFREED_REGISTER_PER_THREAD(thread_heaps);

void* to_pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

[[gnu::always_inline]] inline void initialize_block(uintptr_t start, const Request& request) {
  if (request.needs_zeros()) {
    std::memset(to_pointer(start), 0, request.bytes);
  } else if (process.settings.fill == 0) {
    // Clear the previous block's tagged pointers, or a use of an uninitialized pointer would be reported as a
    // use-after-free.
    std::memset(to_pointer(start), 0, std::min(request.bytes, protocol::kPoisonedBytes));
  } else {
    poisoning::write_fill_pattern(start, request.bytes, request.call_site.info);
    if (request.contents == NativeContents::kCachedChunk && process.settings.poisons_at_once == 0 &&
        request.bytes >= 2 * kWordSize)
      reinterpret_cast<uint64_t*>(start)[1] = 0;
  }
}

void mark_allocated(PageRecord& record, CallSiteInfo allocation_site) {
  WHOFREED_ASSERT(page_slots::get_state(record) == PageState::kLocked ||
                  page_slots::get_state(record) == PageState::kUnused);
  WHOFREED_ASSERT(record.start + record.size <= page_slots::get_mapped_range(record).end());
  record.metadata = {.allocation_site = allocation_site,
                     .free_site = {},
                     .checksum = 0,
                     .requested_size = 0,
                     .is_recovered = 0,
                     .context = 0};
  canaries::write_redzones(record);
  page_slots::set_state(record, PageState::kLive);
}

[[gnu::always_inline]] inline bool must_guard_block(CapturedCallSite call_site) {
  return process.settings.guard_method != protocol::GuardMethod::kOff &&
         (process.settings.exact != 0 || call_site.priority == SamplingPriority::kWatched);
}

[[gnu::always_inline]] inline bool should_guard_block(Sampler& sampler, CapturedCallSite call_site) {
  return must_guard_block(call_site) ||
         (process.settings.guard_method != protocol::GuardMethod::kOff &&
          call_site.priority != SamplingPriority::kNone && sampler.should_sample(call_site));
}

[[gnu::noinline]] void* allocate_pages(ThreadState& thread, const Request& request) {
  const bool guards_exact_end = process.settings.guard_edge == protocol::GuardEdge::kEnd &&
                                request.call_site.priority == SamplingPriority::kWatched;
  // The size of a type is a multiple of its alignment.
  const size_t alignment = guards_exact_end && request.alignment == kBlockAlignment
                               ? size_t{1} << std::countr_zero(request.bytes | kBlockAlignment)
                               : request.alignment;
  large_mmap_allocator::AllocationResult allocation;
  if (request.is_slot_eligible())
    allocation.record = guarded_pool_allocator::allocate(request.bytes, alignment);
  const bool is_pooled = allocation.record != nullptr;
  if (!is_pooled &&
      (!request.is_slot_eligible() ||
       page_slots::compute_required_bytes(request.bytes, alignment) + kPageSize > kMaxSlotBytes)) {
    // A block that has been resized needs room to grow in place.
    const bool has_end_guard =
        must_guard_block(request.call_site) && (!request.is_resize || guards_exact_end);
    allocation = large_mmap_allocator::allocate(
        request.bytes, alignment,
        {.reuses_pages = request.contents != NativeContents::kZero, .has_end_guard = has_end_guard});
  }
  if (allocation.record == nullptr) return nullptr;
  PageRecord& record = *allocation.record;
  if (is_pooled || must_guard_block(request.call_site)) ++thread.allocation_counts.guarded;
  record.is_mapped_separately = !is_pooled && request.contents == NativeContents::kZero &&
                                ReuseModel::is_mapped_separately(request.bytes);
  if (!allocation.is_zeroed || !request.needs_zeros()) initialize_block(record.start, request);
  mark_allocated(record, request.call_site.info);
  memory_usage::report_growth();
  for (const PageBlockObserver* observer : get_page_block_observers())
    observer->on_allocate(record, request.call_site.priority);
  return to_pointer(record.start);
}

[[gnu::always_inline]] inline NativeContents predict_contents(ThreadState* thread, const Request& request) {
  if (thread == nullptr) [[unlikely]] {
    return NativeContents::kZero;
  }
  ThreadHeap& thread_heap = thread_heaps.get_state(*thread);
  return request.is_slot_eligible()
             ? thread_heap.reuse_model.allocate_small(thread_heap.slot_cache, request.bytes,
                                                      request.get_slot_class())
             : thread_heap.reuse_model.allocate_uncached(thread_heap.slot_cache, request.bytes);
}

[[gnu::always_inline]] inline void* allocate_block(ThreadState* thread, const Request& request) {
  if (thread != nullptr) [[likely]] {
    ThreadHeap& thread_heap = thread_heaps.get_state(*thread);
    ++thread->allocation_counts.total;
    if (!request.is_slot_eligible() || should_guard_block(thread_heap.sampler, request.call_site))
        [[unlikely]] {
      // Passing a copy lets `request` stay in registers on the fast path.
      if (void* block = allocate_pages(*thread, Request(request))) return block;
    }
    if (request.is_slot_eligible()) [[likely]] {
      const slots::Slot slot = slots::begin_allocation(thread_heap.slot_cache, request.get_slot_class());
      if (slot.span != nullptr) [[likely]] {
        const uintptr_t start = slot.get_start();
        initialize_block(start, request);
        slots::finish_allocation(slot, start, request.bytes, request.call_site.info);
        return to_pointer(start);
      }
    }
  }
  void* block = fallback_allocator::allocate(request.bytes, request.alignment, request.is_zeroed);
  if (block == nullptr) memory_usage::record_allocation_failure(request.bytes, request.call_site.info);
  return block;
}

[[gnu::always_inline]] inline CapturedCallSite try_capture_call_site(ThreadState* thread, Caller caller,
                                                                     InterceptedFunction function) {
  return thread != nullptr ? stacks::capture_call_site(*thread, caller, function) : CapturedCallSite{};
}

[[gnu::always_inline]] inline void* capture_and_allocate(Request request, Caller caller,
                                                         InterceptedFunction function) {
  ThreadState* thread = get_or_create_thread_state();
  request.call_site = try_capture_call_site(thread, caller, function);
  request.contents = predict_contents(thread, request);
  return allocate_block(thread, request);
}

// `frees_memory` is false if ReuseModel::resize has accounted for the block.
[[gnu::always_inline]] inline void deallocate_slot(ThreadHeap& thread_heap, slots::Slot slot,
                                                   CallSiteInfo free_site, bool frees_memory) {
  protocol::AllocationMetadata& metadata = slot.get_metadata();
  if (metadata.page_changes != 0) [[unlikely]] {
    page_attributes::reset_pages({slot.get_start(), slot.span->slot_size});
    canaries::write_last_word(slot.get_end());
  }
  record_free(metadata, free_site);
  arch::order_stores();
  const size_t bytes = metadata.requested_size;
  slots::count_freed_bytes(thread_heap.slot_cache, slot.span->slot_size);
  if (!process.is_supervised.load(std::memory_order_relaxed)) [[unlikely]] {
    metadata.is_recovered = 1;
  } else if (process.settings.poisons_at_once != 0) [[unlikely]] {
    poisoning::poison_freed_block(metadata, slot.get_start(), bytes);
  } else if (poisoning::poison_freed_head(metadata, slot.get_start(), bytes)) {
    frees_memory ? thread_heap.reuse_model.free_small(slot, bytes) : untagged_slots::add_slot(slot);
    return;
  }
  slots::quarantine_slot(slot, 0);
  if (frees_memory) thread_heap.reuse_model.free_small({}, bytes);
}

// Of two racing frees of `address`, only one locks the record; the other gets null.
PageRecord* try_lock_live_record(uintptr_t address) {
  PageRecord* record = page_slots::find_record(address);
  if (record == nullptr || record->start != address) return nullptr;
  if (page_slots::get_state(*record) == PageState::kLive && !canaries::verify_redzones(*record))
    terminate_with_signal(SIGABRT);
  if (!page_slots::try_lock_record(*record, PageState::kLive)) return nullptr;
  for (const PageBlockObserver* observer : get_page_block_observers()) observer->before_release(*record);
  return record;
}

void deallocate_pages(PageRecord& record, CapturedCallSite free_site, bool frees_memory) {
  if (ThreadState* thread = frees_memory ? current_thread_state : nullptr) {
    ReuseModel& reuse_model = thread_heaps.get_state(*thread).reuse_model;
    if (record.is_mapped_separately) {
      ReuseModel::raise_mmap_threshold(record.size);
    } else if (record.size <= kMaxSlotPayloadBytes) {
      reuse_model.free_small({}, record.size);
    } else {
      reuse_model.free_uncached(record.size);
    }
  }
  record_free(record.metadata, free_site.info);
  page_slots::is_large_block(record)
      ? large_mmap_allocator::deallocate(record, free_site.priority != SamplingPriority::kNone)
      : guarded_pool_allocator::deallocate(record);
}

// Reports that `block` is not the start of a live block. Returns `block` without its tag if it is a tagged
// pointer, which was read from a freed block; otherwise null.
void* report_invalid_free(void* block, InterceptedFunction function) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const protocol::Reply reply = supervisor_client::send_request(protocol::MessageType::kInvalidFree, address,
                                                                to_function_name(function));
  if (!reply.is_recorded) abort_unsupervised("a double free or an invalid free");
  if (reply.action == protocol::Action::kTerminate) terminate_with_signal(SIGABRT);
  if (reply.action == protocol::Action::kRecover) recovery::restore_block(reply.block);
  return poisoning::is_tagged_pointer(address) ? to_pointer(protocol::PointerTag::strip_tag(address))
                                               : nullptr;
}

// NOLINTNEXTLINE(misc-no-recursion): recurses once, with the pointer tag removed
[[gnu::noinline]] void deallocate_slow_path(void* block, Caller caller, InterceptedFunction function) {
  if (block == nullptr) return;
  if (PageRecord* record = try_lock_live_record(reinterpret_cast<uintptr_t>(block))) {
    deallocate_pages(*record, try_capture_call_site(get_or_create_thread_state(), caller, function), true);
  } else if (fallback_allocator::may_own_block(block)) {
    const int saved_errno = errno;
    fallback_allocator::deallocate(block);
    errno = saved_errno;
  } else {
    deallocate(report_invalid_free(block, function), caller, function);
  }
}

// Returns the contents that glibc would add to a block that it resizes in place.
NativeContents predict_resize(ThreadState* thread, size_t old_bytes, size_t bytes) {
  if (thread == nullptr) return NativeContents::kZero;
  ThreadHeap& thread_heap = thread_heaps.get_state(*thread);
  return thread_heap.reuse_model.resize(thread_heap.slot_cache, old_bytes, bytes);
}

// Without `contents`, the new block counts as an allocation of its own.
void* copy_to_new_block(void* block, size_t old_bytes, size_t bytes, CapturedCallSite call_site,
                        std::optional<NativeContents> contents = std::nullopt) {
  Request request{.bytes = bytes, .call_site = call_site, .is_resize = true};
  request.contents = contents ? *contents : predict_contents(current_thread_state, request);
  void* new_block = allocate_block(current_thread_state, request);
  if (new_block != nullptr) std::memcpy(new_block, block, std::min(old_bytes, bytes));
  return new_block;
}

// Without a ThreadState, a block that moves is leaked, as in deallocate.
void* reallocate_slot(ThreadState* thread, slots::Slot slot, size_t bytes, CapturedCallSite call_site) {
  protocol::AllocationMetadata& metadata = slot.get_metadata();
  void* block = to_pointer(slot.get_start());
  slots::lock_slot(slot);
  slots::check_canaries(slot);
  if (bytes <= kMaxSlotPayloadBytes && get_size_class(bytes) == slot.span->size_class &&
      process.settings.exact == 0 && metadata.page_changes == 0) {
    // The added bytes contain the canary, and may contain a previous block's tagged pointers.
    if (bytes > metadata.requested_size)
      std::memset(static_cast<char*>(block) + metadata.requested_size, 0, bytes - metadata.requested_size);
    metadata.requested_size = bytes;
    canaries::write_after_block(slot.get_start() + bytes, slot.get_end());
    slot.set_state(protocol::slot_state::kLive);
    return block;
  }
  const bool is_cached = ReuseModel::is_cached_size(metadata.requested_size);
  void* new_block = copy_to_new_block(
      block, metadata.requested_size, bytes, call_site,
      is_cached ? std::nullopt : std::optional(predict_resize(thread, metadata.requested_size, bytes)));
  if (new_block == nullptr) {
    slot.set_state(protocol::slot_state::kLive);
  } else if (thread != nullptr) {
    deallocate_slot(thread_heaps.get_state(*thread), slot, call_site.info, is_cached);
  }
  return new_block;
}

// Returns the resized block, or null if it must be copied.
void* resize_without_copy(PageRecord& record, size_t bytes, CapturedCallSite call_site) {
  // Resize blocks larger than a page in place: always moving them would make incremental growth quadratic.
  const size_t capacity = page_slots::get_mapped_range(record).end() - record.start;
  if (bytes > kPageSize && bytes <= capacity - protocol::kRedzoneBytes && bytes >= capacity / 2 &&
      capacity > protocol::kRedzoneBytes) {
    canaries::erase_redzone(record);
    record.size = bytes;
    canaries::write_redzones(record);
    page_slots::set_state(record, PageState::kLive);
    return to_pointer(record.start);
  }
  if (std::min(bytes, record.size) < kMinRemapBytes || !page_release::is_release_allowed()) return nullptr;
  const protocol::AllocationMetadata live_metadata = record.metadata;
  record_free(record.metadata, call_site.info);
  canaries::erase_redzone(record);
  if (PageRecord* remapped_record = large_mmap_allocator::remap_block(record, bytes)) {
    mark_allocated(*remapped_record, call_site.info);
    memory_usage::report_growth();
    return to_pointer(remapped_record->start);
  }
  record.metadata = live_metadata;
  canaries::write_redzones(record);
  return nullptr;
}

void* reallocate_pages(ThreadState* thread, PageRecord& record, size_t bytes, CapturedCallSite call_site) {
  const bool is_cached = ReuseModel::is_cached_size(record.size);
  std::optional<NativeContents> contents;
  if (!is_cached)
    contents =
        record.is_mapped_separately ? NativeContents::kZero : predict_resize(thread, record.size, bytes);
  if (record.metadata.page_changes == 0) {
    if (void* block = resize_without_copy(record, bytes, call_site)) return block;
  }
  void* new_block = copy_to_new_block(to_pointer(record.start), record.size, bytes, call_site, contents);
  if (new_block == nullptr) {
    page_slots::set_state(record, PageState::kLive);
  } else {
    deallocate_pages(record, call_site, is_cached);
  }
  return new_block;
}

}  // namespace

void* allocate(size_t bytes, Caller caller, InterceptedFunction function) {
  return capture_and_allocate({.bytes = bytes}, caller, function);
}

void* allocate_zeroed(size_t element_count, size_t element_size, Caller caller,
                      InterceptedFunction function) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(element_count, element_size, &bytes)) {
    errno = ENOMEM;
    return nullptr;
  }
  return capture_and_allocate({.bytes = bytes, .is_zeroed = true}, caller, function);
}

void* allocate_aligned(size_t bytes, size_t alignment, Caller caller) {
  return capture_and_allocate({.bytes = bytes, .alignment = std::max(alignment, kBlockAlignment)}, caller,
                              InterceptedFunction::kMemalign);
}

// NOLINTNEXTLINE(misc-no-recursion): recurses once, with the pointer tag removed
void deallocate(void* block, Caller caller, InterceptedFunction function) {
  const slots::Slot slot = slots::find_live_slot(reinterpret_cast<uintptr_t>(block));
  if (slot.span == nullptr) [[unlikely]] {
    deallocate_slow_path(block, caller, function);
    return;
  }
  slots::lock_slot(slot);
  // If no ThreadState can be allocated, leak the block instead of terminating the program.
  if (ThreadState* thread = get_or_create_thread_state()) [[likely]] {
    const bool is_cross_thread_free =
        process.settings.delays != 0 &&
        slot.get_metadata().allocation_site.get_thread_number() != thread->number;
    const CallSiteInfo free_site = stacks::capture_call_site(*thread, caller, function).info;
    slots::check_canaries(slot);
    deallocate_slot(thread_heaps.get_state(*thread), slot, free_site, true);
    // Delay the freeing thread before it clears its pointer to the block, so that other threads can still
    // read the dangling pointer.
    if (is_cross_thread_free) inject_delay(DelayPoint::kCrossThreadFree, caller.get_pc());
  }
}

// NOLINTNEXTLINE(misc-no-recursion): recurses once, with the pointer tag removed
void* reallocate(void* block, size_t bytes, Caller caller, InterceptedFunction function) {
  if (block == nullptr) return allocate(bytes, caller, function);
  const auto address = reinterpret_cast<uintptr_t>(block);
  ThreadState* thread = get_or_create_thread_state();
  const CapturedCallSite call_site = try_capture_call_site(thread, caller, function);
  if (const slots::Slot slot = slots::find_live_slot(address); slot.span != nullptr)
    return reallocate_slot(thread, slot, bytes, call_site);
  if (PageRecord* record = try_lock_live_record(address))
    return reallocate_pages(thread, *record, bytes, call_site);
  if (fallback_allocator::may_own_block(block)) {
    void* new_block = copy_to_new_block(block, fallback_allocator::get_usable_size(block), bytes, call_site);
    if (new_block != nullptr) fallback_allocator::deallocate(block);
    return new_block;
  }
  if (void* untagged_block = report_invalid_free(block, function))
    return reallocate(untagged_block, bytes, caller, function);
  return copy_to_new_block(block, recovery::restore_block(address), bytes, call_site);
}

size_t get_usable_size(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (const slots::Slot slot = slots::find_slot(address); slot.span != nullptr)
    return slot.get_metadata().requested_size;
  if (const PageRecord* record = page_slots::find_record(address)) return record->size;
  return block != nullptr && fallback_allocator::may_own_block(block)
             ? fallback_allocator::get_usable_size(block)
             : 0;
}

LiveBlock find_live_block(uintptr_t address) {
  if (const slots::Slot slot = slots::find_slot(address); slot.span != nullptr) {
    if (slot.get_state() != protocol::slot_state::kLive) return {};
    return {{slot.get_start(), slot.get_metadata().requested_size}, &slot.get_metadata()};
  }
  PageRecord* record = page_slots::find_record(address);
  if (record == nullptr || page_slots::get_state(*record) != PageState::kLive) return {};
  return {{record->start, record->size}, &record->metadata};
}

bool is_live_block_start(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (const PageRecord* record = page_slots::find_record(address))
    return record->start == address && find_live_block(address).metadata != nullptr;
  return slots::find_live_slot(address).span != nullptr || fallback_allocator::may_own_block(block);
}

bool release_free_memory() {
  if (process.state_header == nullptr) return false;
  const bool has_released_spans = spans::release_to_os(SIZE_MAX);
  return large_mmap_allocator::release_quarantine() || has_released_spans;
}

bool check_quarantine_at_exit() {
  if (process.state_header == nullptr || !process.is_supervised || is_vfork_child() ||
      Lock::is_any_held_by_current_thread())
    return true;
  const bool is_data_intact = slots::verify_all_slots() && page_slots::verify_all_blocks();
  supervisor_client::wait_for_pending_requests();
  return is_data_intact;
}

}  // namespace whofreed::agent::heap
