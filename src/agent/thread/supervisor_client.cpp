#include "agent/thread/supervisor_client.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <ctime>
#include <utility>

#include "agent/base/proc_self.h"
#include "agent/base/process.h"
#include "agent/base/scoped_descriptor_limit.h"
#include "agent/base/signals.h"
#include "agent/thread/runtime.h"
#include "agent/thread/supervisor_connection.h"
#include "agent/thread/supervisor_mailbox.h"
#include "agent/thread/thread_state.h"
#include "arch/current_thread.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline thread::supervisor_client {
namespace {

using arch::invoke_system_call;
using protocol::Action;
using protocol::Message;
using protocol::MessageType;
using protocol::Reply;

struct ClientState {
  std::atomic<int> pending_request_count = 0;
  std::atomic<uint32_t> reported_gap_mask = 0;
};
constinit ClientState client;

constinit thread_local int thread_request_count = 0;

void send_notification(Message message) {
  if (supervisor_mailbox::are_socket_calls_allowed()) {
    const SupervisorConnection connection;
    connection.send_message(message);
    if (!connection.is_refused()) return;
  }
  supervisor_mailbox::exchange_message(message);
}

[[noreturn]] void dump_core() {
  rlimit limit{};
  invoke_system_call(SYS_getrlimit, RLIMIT_CORE, &limit);
  limit.rlim_cur = limit.rlim_max;
  invoke_system_call(SYS_setrlimit, RLIMIT_CORE, &limit);
  terminate_with_signal(SIGABRT);
}

Reply exchange_message(Message& message) {
  if (!supervisor_mailbox::are_socket_calls_allowed()) return supervisor_mailbox::exchange_message(message);
  const ScopedDescriptorLimit descriptor_limit;
  const SupervisorConnection connection;
  if (connection.is_refused()) return supervisor_mailbox::exchange_message(message);
  if (!connection.is_open()) return {};
  const ScopedDescriptor memory_file(open_proc_self_file("/proc/thread-self/mem"));
  const ScopedDescriptor maps_file(open_proc_self_file("/proc/thread-self/maps"));
  const std::array descriptors{memory_file.get(), maps_file.get()};
  const bool is_readable = memory_file.get() >= 0 && maps_file.get() >= 0;
  if (!connection.send_message(message, {descriptors.data(), is_readable ? descriptors.size() : 0}))
    return {};
  const Reply reply = connection.receive_reply();
  if (process.state_header != nullptr &&
      (reply.action == Action::kDumpCore || message.type == MessageType::kFatalSignal))
    get_process_state().last_message = message;
  // `connection` stays open during the dump: its closing signals to the supervisor that the core file is
  // complete.
  if (reply.action == Action::kDumpCore) dump_core();
  if (reply.action != Action::kWaitForDebugger) return reply;
  invoke_system_call(SYS_prctl, PR_SET_PTRACER, connection.get_supervisor_pid());
  connection.send_message(message);
  return connection.receive_reply();
}

}  // namespace

void send_start_notification() {
  client.pending_request_count = thread_request_count;
  Message message{.type = MessageType::kStarted};
  if (program_invocation_short_name != nullptr) message.set_name(program_invocation_short_name);
  send_notification(message);
}

void send_exit_notification() {
  // A filter that the agent has not observed might forbid the socket.
  if (!process.is_sandboxed || arch::system_call_hook != nullptr)
    send_notification({.type = MessageType::kExiting});
}

bool send_launch_request(int program_descriptor) {
  Message message{.type = MessageType::kExec};
  const SupervisorConnection connection;
  return !connection.send_message(message, {&program_descriptor, 1}) ||
         connection.receive_reply().action != Action::kSkipPreload;
}

void report_coverage_gap(protocol::CoverageGap gap, std::string_view name) {
  const uint32_t gap_bit = 1U << std::to_underlying(gap);
  if (name.empty() && ((client.reported_gap_mask.load() & gap_bit) != 0 ||
                       (client.reported_gap_mask.fetch_or(gap_bit) & gap_bit) != 0))
    return;
  Message message{.type = MessageType::kCoverageGap, .coverage_gap = gap};
  message.set_name(name);
  send_notification(message);
}

Reply send_request(Message& message) {
  constexpr int64_t kMaxFailureAgeNs = 1'000'000'000;
  message.thread_id = static_cast<int32_t>(invoke_system_call(SYS_gettid));
  message.thread_pointer = arch::read_thread_pointer();
  if (const ThreadState* thread = current_thread_state) {
    message.thread_number = thread->number;
    record_thread_name(*thread);
    if (read_clock_ns() - thread->allocation_failure_time_ns < kMaxFailureAgeNs)
      message.allocation_failure = thread->allocation_failure;
  }
  message.context = runtime::get_context();
  message.label = process.label_index;
  message.python_thread_state = runtime::get_interpreter_thread_state();
  ++thread_request_count;
  ++client.pending_request_count;
  const Reply reply = exchange_message(message);
  --client.pending_request_count;
  --thread_request_count;
  return reply;
}

[[gnu::noinline]] Reply send_request(MessageType type, uintptr_t address, std::string_view function_name) {
  Message message{.type = type, .address = address};
  message.set_name(function_name);
  arch::capture_registers(message.signal.registers);
  return send_request(message);
}

[[gnu::noinline]] Reply send_request(const protocol::PythonEvent& event, std::string_view function_name) {
  Message message{.type = MessageType::kPythonEvent, .python_event = event};
  message.set_name(function_name);
  arch::capture_registers(message.signal.registers);
  return send_request(message);
}

void wait_for_pending_requests() {
  constexpr timespec kPollInterval{.tv_sec = 0, .tv_nsec = 1'000'000};
  constexpr int kMaxPollCount = 20'000;
  for (int i = 0; i < kMaxPollCount && client.pending_request_count > thread_request_count; ++i) {
    invoke_system_call(SYS_nanosleep, &kPollInterval, nullptr);
  }
}

}  // namespace whofreed::agent::inline thread::supervisor_client
