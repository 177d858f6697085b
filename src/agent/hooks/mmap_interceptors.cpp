// Intercepts the calls that map, unmap and advise memory. Ranges are really unmapped: correct programs map
// them again, and runtimes probe them intentionally.
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>

#include "agent/base/pages.h"
#include "agent/base/real.h"
#include "agent/cpython/allocator_hooks.h"
#include "agent/heap/memory_usage.h"
#include "agent/heap/page_attributes.h"
#include "agent/hooks/allocator_detection.h"
#include "agent/hooks/mapping_history.h"
#include "agent/thread/thread_state.h"

namespace whofreed::agent::hooks {

using arch::Caller;
using arch::get_caller;
using protocol::CallSiteInfo;
using protocol::InterceptedFunction;
using protocol::Range;

namespace {

constinit NextFunction<decltype(::madvise)> next_madvise{"madvise"};

Range make_page_range(void* start, size_t size) {
  return {reinterpret_cast<uintptr_t>(start), round_up(size, kPageSize)};
}

// The heap keeps the history of its own addresses.
bool is_heap_address(const void* address) {
  return process.state_header != nullptr &&
         process.address_map.contains(reinterpret_cast<uintptr_t>(address));
}

void* intercept_mmap(void* hint, size_t size, int protection, int flags, int descriptor, off_t offset,
                     Caller caller) {
  // Some runtimes pass a random `hint`. One inside the agent's address range would block the heap's growth.
  const bool is_hint = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0;
  if (is_hint && is_heap_address(hint)) hint = nullptr;
  heap::page_attributes::mark_blocks(make_page_range(hint, size));
  // Another library's mmap may allocate, which would reenter an allocator that is still initializing.
  void* start =
      current_thread_state != nullptr
          ? real::mmap(hint, size, protection, flags, descriptor, offset)
          : reinterpret_cast<void*>(syscall(SYS_mmap, hint, size, protection, flags, descriptor, offset));
  if (start == MAP_FAILED) {
    if (errno == ENOMEM)
      heap::memory_usage::record_allocation_failure(
          size, try_capture_call_site(caller, InterceptedFunction::kMmap));
    return start;
  }
  const bool commits_memory = (flags & (MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE)) == MAP_ANONYMOUS &&
                              (protection & PROT_WRITE) != 0;
  record_mapping(make_page_range(start, size), try_capture_call_site(caller, InterceptedFunction::kMmap),
                 commits_memory);
  if (can_capture_call_site() && (flags & MAP_ANONYMOUS) != 0 && (flags & MAP_PRIVATE) != 0)
    cpython::on_anonymous_mmap(caller.get_pc(), size);
  detect_allocator_mapping(caller.get_pc(), size, protection, flags);
  return start;
}

}  // namespace

WHOFREED_HOOK void* mmap(void* hint, size_t size, int protection, int flags, int descriptor,
                         off_t offset) noexcept {
  return intercept_mmap(hint, size, protection, flags, descriptor, offset, get_caller());
}

WHOFREED_HOOK void* mmap64(void* hint, size_t size, int protection, int flags, int descriptor,
                           off_t offset) noexcept {
  return intercept_mmap(hint, size, protection, flags, descriptor, offset, get_caller());
}

WHOFREED_HOOK int munmap(void* start, size_t size) noexcept {
  heap::page_attributes::mark_blocks(make_page_range(start, size));
  // Record before unmapping: a racing reader faults immediately and needs the stack.
  if (reinterpret_cast<uintptr_t>(start) % kPageSize == 0 && !is_heap_address(start))
    record_unmapping(make_page_range(start, size),
                     try_capture_call_site(get_caller(), InterceptedFunction::kMunmap));
  return real::munmap(start, size);
}

WHOFREED_HOOK void* mremap(void* start, size_t old_size, size_t new_size, int flags, ...) noexcept {
  va_list argument_list;
  va_start(argument_list, flags);
  void* requested_start = (flags & MREMAP_FIXED) != 0 ? va_arg(argument_list, void*) : nullptr;
  va_end(argument_list);
  heap::page_attributes::mark_blocks(make_page_range(start, old_size));
  heap::page_attributes::mark_blocks(make_page_range(requested_start, new_size));
  void* new_start = real::mremap(start, old_size, new_size, flags, requested_start);
  if (new_start != MAP_FAILED && !is_heap_address(new_start)) {
    const CallSiteInfo call_site = try_capture_call_site(get_caller(), InterceptedFunction::kMremap);
    record_unmapping(make_page_range(start, old_size), call_site);
    record_mapping(make_page_range(new_start, new_size), call_site, false);
  }
  return new_start;
}

WHOFREED_HOOK int madvise(void* start, size_t size, int advice) noexcept {
  heap::page_attributes::mark_advised_blocks(make_page_range(start, size), advice);
  return next_madvise(start, size, advice);
}

}  // namespace whofreed::agent::hooks
