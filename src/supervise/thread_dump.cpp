#include "supervise/thread_dump.h"

#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <format>
#include <map>
#include <ranges>
#include <thread>

#include "arch/system_call_instruction.h"
#include "diagnose/process_snapshot.h"
#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using target::ThreadSample;

constexpr auto kResponseTimeout = 1s;
constexpr auto kSampleInterval = 150ms;

std::vector<AgentRequest> wait_for_responses(size_t signaled_count, Listener& listener) {
  std::vector<AgentRequest> responses;
  for (auto deadline = Clock::now() + kResponseTimeout;
       responses.size() < signaled_count && Clock::now() < deadline;) {
    for (AgentRequest& request : listener.wait_for_requests(
             -1, std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()))) {
      if (request.message.type == protocol::MessageType::kThreadDump) responses.push_back(std::move(request));
    }
  }
  return responses;
}

void infer_system_call(const target::Memory& memory, ThreadSample& thread) {
  const arch::Registers& registers = thread.registers;
  if (thread.system_call || thread.state != 'S') return;
  // /proc did not report the system call. The signal either rewound the program counter to restart the call,
  // or interrupted a timed wait.
  const std::optional<long> restarted_number = arch::find_restarted_system_call(memory, registers);
  const auto system_call =
      target::SystemCall::from_registers(restarted_number.value_or(SYS_futex), registers);
  const bool is_timed_wait = arch::is_after_system_call(memory, registers) &&
                             (system_call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  if (restarted_number || is_timed_wait) thread.system_call = system_call;
}

void add_process_threads(pid_t pid, std::vector<ThreadSample> threads, bool include_process_name,
                         target::Symbolizer& symbolizer, ThreadDump& dump) {
  const auto response_with_descriptors = std::ranges::find_if(
      dump.pending_requests,
      [&](const AgentRequest& request) { return request.pid == pid && request.descriptors.size() == 2; });
  const bool has_responded = response_with_descriptors != dump.pending_requests.end();
  const Descriptor memory_file = target::open_process_file(pid, "mem");
  const Descriptor maps_file = target::open_process_file(pid, "maps");
  const target::LiveMemory memory(has_responded ? response_with_descriptors->descriptors[0].get()
                                                : memory_file.get());
  target::Process process(
      pid, memory, has_responded ? response_with_descriptors->descriptors[1].get() : maps_file.get(),
      {has_responded ? response_with_descriptors->message.address_map_base : 0}, symbolizer);
  for (const AgentRequest& response : dump.pending_requests) {
    if (response.pid != pid) continue;
    if (ThreadSample* thread = set_sender_registers(response.message, threads))
      infer_system_call(memory, *thread);
  }
  target::find_thread_pointers(memory, threads);
  diagnose::ProcessSnapshot snapshot(process, std::move(threads));
  if (const auto deadlock = snapshot.detect_deadlock(diagnose::DeadlockCheckMode::kAfterTimeout))
    dump.deadlocks.push_back(snapshot.make_deadlock_finding(*deadlock));
  for (diagnose::ThreadDescription& thread : snapshot.describe_threads()) {
    Event& event = thread.event;
    if (include_process_name) event.thread.label += std::format(" of {} ({})", process.get_program(), pid);
    dump.unresponsive_thread_count += event.frames.empty() ? 1 : 0;
    if (!event.frames.empty()) dump.threads.push_back(std::move(thread));
  }
  if (!dump.cause.is_known()) dump.cause = snapshot.find_hang_cause();
}

}  // namespace

void send_dump_signal(pid_t pid, pid_t thread_id) {
  siginfo_t signal_info{};
  signal_info.si_signo = SIGSEGV;
  signal_info.si_code = SI_QUEUE;
  signal_info.si_pid = getpid();
  signal_info.si_value.sival_int = protocol::kThreadDumpSignalValue;
  syscall(SYS_rt_tgsigqueueinfo, pid, thread_id, SIGSEGV, &signal_info);
}

ThreadSample* set_sender_registers(const protocol::Message& message, std::span<ThreadSample> threads) {
  const auto sender = std::ranges::find(threads, message.thread_id, &ThreadSample::get_namespace_id);
  if (sender == threads.end()) return nullptr;
  sender->registers = message.signal.registers;
  sender->has_all_registers = true;
  sender->thread_pointer = message.thread_pointer;
  return &*sender;
}

std::optional<AgentRequest> request_thread_dump(pid_t pid, pid_t thread_id, Listener& listener) {
  send_dump_signal(pid, thread_id);
  std::vector<AgentRequest> responses = wait_for_responses(1, listener);
  return responses.empty() ? std::nullopt : std::optional(std::move(responses.front()));
}

ThreadDump collect_thread_dump(const std::vector<pid_t>& pids, const std::set<pid_t>& instrumented_pids,
                               Listener& listener, target::Symbolizer& symbolizer) {
  // Each pending request holds three file descriptors in the supervisor.
  rlimit descriptor_limit{};
  getrlimit(RLIMIT_NOFILE, &descriptor_limit);
  descriptor_limit.rlim_cur = descriptor_limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptor_limit);

  std::map<pid_t, std::vector<ThreadSample>> samples_by_pid;
  for (const pid_t pid : pids) samples_by_pid[pid] = target::sample_threads(pid);
  std::this_thread::sleep_for(kSampleInterval);
  for (auto& [pid, threads] : samples_by_pid) target::resample_threads(pid, threads);
  size_t signaled_count = 0;
  for (const auto& [pid, threads] : samples_by_pid) {
    // A process without the agent's handler would be terminated by the signal.
    if (!instrumented_pids.contains(pid)) continue;
    for (const ThreadSample& thread : threads) send_dump_signal(pid, thread.id);
    signaled_count += threads.size();
  }
  ThreadDump dump{.pending_requests = wait_for_responses(signaled_count, listener)};
  for (const pid_t pid : pids | std::views::reverse)
    add_process_threads(pid, samples_by_pid[pid], pids.size() > 1, symbolizer, dump);
  return dump;
}

}  // namespace whofreed::supervise
