#include "agent/cpython/static_refcount_watchpoint.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <cstdlib>
#include <utility>

#include "agent/cpython/interpreter.h"
#include "agent/stacks/capture.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/thread_state.h"
#include "arch/single_step.h"
#include "arch/system_call.h"

namespace whofreed::agent::cpython {
namespace {

using arch::invoke_system_call;

constexpr int kTrapPerf = 6;  // TRAP_PERF, which glibc's headers do not define

struct Watchpoint {
  uintptr_t object_address = 0;
  uintptr_t protected_page = 0;
  int32_t last_refcount = 0;
};
constinit Watchpoint watchpoint;

constinit thread_local bool is_single_stepping = false;

// A hardware watchpoint covers only the calling thread and the threads that it creates.
bool set_hardware_watchpoint() {
  static_assert(arch::kWatchpointTrapsAfterWrite, "record_refcount_delta reads the new count in the handler");
  constexpr int kMinDescriptor = 900;
  // The flag bits inherit_thread, remove_on_exec and sigtrap, which older kernel headers do not define.
  constexpr uint64_t kThreadTrapFlags = uint64_t{7} << 35;
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.size = sizeof attributes;
  attributes.bp_type = HW_BREAKPOINT_W;
  attributes.bp_addr = watchpoint.object_address;
  attributes.bp_len = HW_BREAKPOINT_LEN_8;
  attributes.sample_period = 1;
  attributes.exclude_kernel = attributes.exclude_hv = attributes.inherit = 1;
  // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the flag bit-fields follow read_format
  (&attributes.read_format)[1] |= kThreadTrapFlags;
  if (is_multithreaded || process.settings.guard_method != protocol::GuardMethod::kAuto) return false;
  const long descriptor =
      invoke_system_call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (descriptor >= 0 && invoke_system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kMinDescriptor) >= 0)
    invoke_system_call(SYS_close, descriptor);
  return descriptor >= 0;
}

[[gnu::always_inline]] inline void record_refcount_delta() {
  constexpr int64_t kMaxDelta = int64_t{1} << 28;  // a larger delta comes from pin_refcount
  constexpr size_t kMaxProbes = 64;
  const auto refcount = arch::safe_load<int32_t>(watchpoint.object_address);
  const int64_t delta = int64_t{refcount} - std::exchange(watchpoint.last_refcount, refcount);
  if (delta == 0 || std::abs(delta) > kMaxDelta || current_thread_state == nullptr) return;
  const protocol::CallSiteInfo call_site =
      stacks::capture_call_site(*current_thread_state, arch::get_caller(),
                                protocol::InterceptedFunction::kUnnamed)
          .info;
  const uint64_t sequence_number = ++process.state_header->refcount_event_count;
  const size_t start_index = get_bucket_index(
      stacks::RecordHash(stacks::RecordKind::kReturnAddress).add_word(call_site.get_stack_key()).get_value());
  for (size_t i = start_index; i < start_index + kMaxProbes; ++i) {
    protocol::RefcountDelta& entry =
        get_process_state().refcount_deltas[i % get_process_state().refcount_deltas.size()];
    // An entry whose deltas sum to 0 can be reused for another stack.
    if (entry.delta != 0 && entry.call_site.get_stack_key() != call_site.get_stack_key()) continue;
    entry = {call_site, entry.delta + delta, sequence_number};
    return;
  }
}

}  // namespace

void set_static_refcount_watchpoint() {
  const protocol::WatchedSite watched_site = process.settings.watched_site;
  if (!watched_site.is_static() || watchpoint.object_address != 0) return;
  ElfImage::for_each_until([&](const ElfImage& image) {
    const protocol::Range address_range = image.get_address_range();
    if (protocol::WatchedSite::compute_module_key(kLocalMemory, address_range.start) ==
            watched_site.get_native_key() &&
        watched_site.get_static_offset() < address_range.size) {
      watchpoint.object_address = address_range.start + watched_site.get_static_offset();
    }
    return watchpoint.object_address != 0;
  });
  if (watchpoint.object_address == 0) return;
  watchpoint.last_refcount = arch::safe_load<int32_t>(watchpoint.object_address);
  if (set_hardware_watchpoint()) return;
  watchpoint.protected_page = watchpoint.object_address & ~(kPageSize - 1);
  invoke_system_call(SYS_mprotect, watchpoint.protected_page, kPageSize, PROT_READ);
}

bool on_static_watchpoint_fault(const siginfo_t& info, ucontext_t& context) {
  if (watchpoint.protected_page == 0 ||
      reinterpret_cast<uintptr_t>(info.si_addr) - watchpoint.protected_page >= kPageSize)
    return false;
  invoke_system_call(SYS_mprotect, watchpoint.protected_page, kPageSize, PROT_READ | PROT_WRITE);
  is_single_stepping = true;
  arch::begin_single_step(context);
  return true;
}

[[gnu::noinline]] bool on_static_watchpoint_trap(const siginfo_t& info, ucontext_t& context) {
  const bool was_single_step = arch::is_single_step_trap(info) && std::exchange(is_single_stepping, false);
  if (!was_single_step && (watchpoint.object_address == 0 || info.si_code != kTrapPerf)) return false;
  record_refcount_delta();
  if (was_single_step) {
    arch::end_single_step(context);
    invoke_system_call(SYS_mprotect, watchpoint.protected_page, kPageSize, PROT_READ);
  }
  return true;
}

}  // namespace whofreed::agent::cpython
