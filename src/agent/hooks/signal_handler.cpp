#include "agent/hooks/signal_handler.h"

#include <array>
#include <utility>

#include "agent/base/signals.h"
#include "agent/cpython/heap_refcount_watchpoint.h"
#include "agent/cpython/object_recovery.h"
#include "agent/cpython/static_refcount_watchpoint.h"
#include "agent/heap/end_guards.h"
#include "agent/heap/heap.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/poisoning.h"
#include "agent/heap/recovery.h"
#include "agent/hooks/go_faults.h"
#include "agent/hooks/signal_actions.h"
#include "agent/thread/signal_mask.h"
#include "agent/thread/supervisor_client.h"
#include "arch/safe_load.h"
#include "arch/signal_frame.h"
#include "arch/single_step.h"
#include "arch/system_call.h"

namespace whofreed::agent::hooks {
namespace {

using arch::invoke_system_call;
using protocol::Message;
using protocol::MessageType;
using protocol::PageState;

struct FaultState {
  uintptr_t retried_address = 0;
  protocol::Signal handled_signal{};  // the fault for which the target's handler is running
};
constinit thread_local FaultState thread_faults;

// The handler uses safe_load, whose faults would be fatal while SIGSEGV or SIGBUS is blocked.
class ScopedFaultUnblock {
 public:
  ScopedFaultUnblock() : blocked_signals_(unblock_fault_signals()) {}
  ~ScopedFaultUnblock() { change_signal_mask(SIG_BLOCK, blocked_signals_); }
  ScopedFaultUnblock(const ScopedFaultUnblock&) = delete;
  ScopedFaultUnblock& operator=(const ScopedFaultUnblock&) = delete;

 private:
  uint64_t blocked_signals_;
};

protocol::Signal make_signal_record(const siginfo_t& info, ucontext_t& context) {
  return {info.si_signo, info.si_code, info.si_code > 0 ? reinterpret_cast<uintptr_t>(info.si_addr) : 0,
          arch::to_registers(context)};
}

protocol::Reply send_signal_request(MessageType message_type, const siginfo_t& info, ucontext_t& context) {
  Message message{.type = message_type,
                  .signal = make_signal_record(info, context),
                  .handled_signal = thread_faults.handled_signal};
  return supervisor_client::send_request(message);
}

void pin_recovered_object(const protocol::Reply& reply) {
  if (reply.object != 0 && heap::recovery::is_freed_and_accessible(reply.object))
    cpython::pin_refcount(reply.object);
}

void handle_end_guard_fault(protocol::PageRecord& record, const siginfo_t& info, ucontext_t& context) {
  // Instructions that the supervisor has found to read harmlessly past the end of a block, indexed by a hash.
  static constinit std::array<std::atomic<uintptr_t>, 251> dismissed_instructions{};
  const uintptr_t pc = arch::get_saved_register(context, arch::kProgramCounter);
  std::atomic<uintptr_t>& dismissed_pc = dismissed_instructions[pc % dismissed_instructions.size()];
  const bool is_near_end =
      reinterpret_cast<uintptr_t>(info.si_addr) - (record.start + record.size) <= protocol::kRedzoneBytes;
  if ((dismissed_pc != pc || !is_near_end) &&
      send_signal_request(MessageType::kFault, info, context).action == protocol::Action::kDismiss)
    dismissed_pc = pc;
  heap::end_guards::remove_guard(record);
}

bool handle_page_fault(protocol::PageRecord& record, const siginfo_t& info, ucontext_t& context) {
  const auto address = reinterpret_cast<uintptr_t>(info.si_addr);
  constexpr int kMaxYields = 100'000;
  const auto is_changing = [&] {
    return heap::page_slots::get_state(record) == PageState::kLocked ||
           heap::page_slots::get_end_guard(record) == protocol::EndGuard::kRemoving;
  };
  for (int i = 0; i < kMaxYields && is_changing(); ++i) invoke_system_call(SYS_sched_yield);
  if (heap::end_guards::contains(record, address)) {
    handle_end_guard_fault(record, info, context);
    return true;
  }
  const PageState page_state = heap::page_slots::get_state(record);
  if ((page_state == PageState::kProtected || page_state == PageState::kDecommitted) &&
      heap::page_slots::get_mapped_range(record).contains(address)) {
    const protocol::Reply reply = send_signal_request(MessageType::kFault, info, context);
    heap::recovery::restore_block(address);
    pin_recovered_object(reply);
    return true;
  }
  if (page_state == PageState::kLive && cpython::on_heap_watchpoint_fault(record, address, context))
    return true;
  // Another thread may have unprotected the page since the fault, so retry once. A second fault at `address`
  // is the program's own.
  return std::exchange(thread_faults.retried_address, address) != address;
}

// The kernel gives no fault address for a noncanonical address, such as a tagged pointer or a fill pattern.
bool handle_noncanonical_address(const siginfo_t& info, ucontext_t& context) {
  protocol::Reply reply = send_signal_request(MessageType::kFault, info, context);
  if (!process.is_supervised) {
    for (const uint64_t value : arch::to_registers(context).values) {
      if (heap::poisoning::is_tagged_pointer(value))
        reply = {.action = protocol::Action::kRecover, .tagged_word = value};
    }
  }
  if (reply.action != protocol::Action::kRecover) return false;
  heap::recovery::restore_block(reply.block);
  heap::recovery::strip_tag_from_context(context, reply.tagged_word);
  pin_recovered_object(reply);
  return true;
}

bool handle_fault(const siginfo_t& info, ucontext_t& context) {
  protocol::PageRecord* record = heap::page_slots::find_record(reinterpret_cast<uintptr_t>(info.si_addr));
  if (record == nullptr && !arch::may_be_noncanonical_fault(info)) return false;
  const ScopedFaultUnblock fault_unblock;
  return record != nullptr ? handle_page_fault(*record, info, context)
                           : handle_noncanonical_address(info, context);
}

void report_fatal_signal(const siginfo_t& info, ucontext_t& context) {
  const ScopedFaultUnblock fault_unblock;
  // An earlier write to a freed block may be the cause, so it is reported first.
  heap::check_quarantine_at_exit();
  send_signal_request(MessageType::kFatalSignal, info, context);
  supervisor_client::wait_for_pending_requests();
}

bool is_fatal_in_handler(const struct sigaction& action, const siginfo_t& info, ucontext_t& context) {
  return info.si_code > 0 && !has_replaced_handler(info.si_signo) &&
         is_fatal_in_go_handler(reinterpret_cast<uintptr_t>(action.sa_sigaction),
                                arch::get_saved_register(context, arch::kProgramCounter));
}

void call_target_handler(const struct sigaction& action, siginfo_t& info, ucontext_t& context) {
  // A handler such as faulthandler's ends by raising the signal again. The report needs the original fault.
  const bool is_synchronous = info.si_code > 0;
  if (is_synchronous) thread_faults.handled_signal = make_signal_record(info, context);
  const ScopedHandlerMask handler_mask(context, 0);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(info.si_signo, &info, &context);
  } else {
    action.sa_handler(info.si_signo);
  }
  if (is_synchronous) thread_faults.handled_signal.number = 0;
}

void handle_fatal_signal(siginfo_t& info, ucontext_t& context) {
  report_fatal_signal(info, context);
  // Requeued with the original `info`, the signal is delivered when this handler returns, so a core dump
  // shows the faulting instruction.
  if (!restore_default_action(info.si_signo)) terminate_with_signal(info.si_signo);
  sigdelset(&context.uc_sigmask, info.si_signo);
  const long process_id = invoke_system_call(SYS_getpid);
  if (invoke_system_call(SYS_rt_tgsigqueueinfo, process_id, invoke_system_call(SYS_gettid), info.si_signo,
                         &info) != 0) {
    terminate_with_signal(info.si_signo);
  }
}

}  // namespace

void on_signal(int signal_number, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool is_synchronous = info->si_code > 0;
  if (is_synchronous && (signal_number == SIGSEGV || signal_number == SIGBUS)) {
    uint64_t& pc = arch::get_saved_register(context, arch::kProgramCounter);
    if (const uintptr_t fixup_address = arch::find_fixup_address(pc)) {
      pc = fixup_address;
      return;
    }
    if (cpython::on_static_watchpoint_fault(*info, context) || handle_fault(*info, context)) return;
  }
  if (signal_number == SIGTRAP && arch::is_single_step_trap(*info) &&
      cpython::on_heap_watchpoint_trap(context))
    return;
  if (signal_number == SIGTRAP && cpython::on_static_watchpoint_trap(*info, context)) return;
  if (signal_number == SIGSEGV && info->si_code == SI_QUEUE &&
      info->si_value.sival_int == protocol::kThreadDumpSignalValue) {
    const ScopedFaultUnblock fault_unblock;
    send_signal_request(MessageType::kThreadDump, *info, context);
    return;
  }
  // The kernel keeps a blocked signal pending if it was sent, and takes the default action if it is a fault.
  if ((get_emulated_mask(context) & to_signal_bit(signal_number)) != 0) {
    is_synchronous ? handle_fatal_signal(*info, context) : defer_signal(*info, context);
    return;
  }
  const struct sigaction action = consume_target_action(signal_number);
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
    if (is_fatal_in_handler(action, *info, context)) report_fatal_signal(*info, context);
    call_target_handler(action, *info, context);
  } else if (action.sa_handler == SIG_DFL || is_synchronous) {
    handle_fatal_signal(*info, context);
  }
}

}  // namespace whofreed::agent::hooks
