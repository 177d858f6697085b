#include "agent/thread/supervisor_mailbox.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "agent/base/proc_self.h"
#include "agent/base/process.h"
#include "agent/base/seccomp_filters.h"
#include "agent/thread/supervisor_connection.h"
#include "agent/thread/thread_state.h"
#include "arch/simd.h"
#include "protocol/mailbox.h"

namespace whofreed::agent::inline thread::supervisor_mailbox {
namespace {

using arch::invoke_system_call;
using protocol::Mailbox;
using protocol::MailboxState;

// A supervisor that was killed cannot close the mailbox, so every wait has a timeout.
constexpr int64_t kAcceptTimeoutNs = 60'000'000'000;
constexpr int64_t kReplyTimeoutNs = 600'000'000'000;

constinit std::atomic<Mailbox*> shared_mailbox = nullptr;

// Polls `condition`. Returns false if the mailbox is closed or `timeout_ns` passes first.
template <class Condition>
bool wait_until(Mailbox& mailbox, int64_t timeout_ns, Condition condition) {
  constexpr timespec kPollInterval{.tv_sec = 0, .tv_nsec = 1'000'000};
  const int64_t deadline_ns = read_clock_ns(CLOCK_MONOTONIC_COARSE) + timeout_ns;
  while (!condition()) {
    if (std::atomic_ref(mailbox.header.is_closed) != 0 || read_clock_ns(CLOCK_MONOTONIC_COARSE) > deadline_ns)
      return false;
    invoke_system_call(SYS_futex, &mailbox.header.is_closed, FUTEX_WAIT_PRIVATE, 0, &kPollInterval);
    arch::pause_cpu();
  }
  return true;
}

std::optional<size_t> claim_entry(Mailbox& mailbox) {
  for (size_t i = 0; i < mailbox.entries.size(); ++i) {
    MailboxState expected = MailboxState::kIdle;
    if (std::atomic_ref(mailbox.header.states[i]).compare_exchange_strong(expected, MailboxState::kClaimed))
      return i;
  }
  return std::nullopt;
}

std::optional<protocol::Reply> post_message(Mailbox& mailbox, const protocol::Message& message) {
  std::optional<size_t> index;
  wait_until(mailbox, kAcceptTimeoutNs, [&] { return (index = claim_entry(mailbox)).has_value(); });
  if (!index) return std::nullopt;
  protocol::MailboxEntry& entry = mailbox.entries[*index];
  entry = {.pid = process.pid, .message = message, .reply = {}};
  entry.message.address_map_base = process.address_map.base;
  entry.message.allocation_counts = take_allocation_counts();
  const std::atomic_ref state(mailbox.header.states[*index]);
  state = MailboxState::kPosted;
  if (!wait_until(mailbox, kAcceptTimeoutNs, [&] { return state != MailboxState::kPosted; }) ||
      !wait_until(mailbox, kReplyTimeoutNs, [&] { return state != MailboxState::kAccepted; }))
    return std::nullopt;
  const protocol::Reply reply = entry.reply;
  return state.exchange(MailboxState::kIdle) == MailboxState::kReplied ? std::optional(reply) : std::nullopt;
}

Mailbox* create_mailbox() {
  const ScopedDescriptor file(
      invoke_system_call(SYS_memfd_create, protocol::kMailboxFileName.data(), MFD_CLOEXEC));
  if (file.get() < 0 || invoke_system_call(SYS_ftruncate, file.get(), sizeof(Mailbox)) != 0) return nullptr;
  const long address =
      invoke_system_call(SYS_mmap, 0, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address <= 0) return nullptr;
  const SupervisorConnection connection;
  const ScopedDescriptor memory_file(open_proc_self_file("/proc/thread-self/mem"));
  const ScopedDescriptor maps_file(open_proc_self_file("/proc/thread-self/maps"));
  protocol::Message message{.type = protocol::MessageType::kOpenMailbox,
                            .address = static_cast<uint64_t>(process.pid)};
  if (connection.send_message(message, std::array{memory_file.get(), maps_file.get(), file.get()}))
    return reinterpret_cast<Mailbox*>(address);
  invoke_system_call(SYS_munmap, address, sizeof(Mailbox));
  return nullptr;
}

}  // namespace

void open_mailbox() {
  if (is_open() || !process.is_supervised || is_vfork_child()) return;
  shared_mailbox = create_mailbox();
  if (is_open()) return;
  protocol::Message message{.type = protocol::MessageType::kCoverageGap,
                            .coverage_gap = protocol::CoverageGap::kUnreachableProcess};
  message.set_name(program_invocation_short_name);
  SupervisorConnection().send_message(message);
}

bool is_open() { return shared_mailbox != nullptr; }

bool are_socket_calls_allowed() {
  // A filter may allow a call for the first few descriptors only.
  constexpr long kDescriptor = 1000;
  static constexpr auto kCalls = std::to_array<seccomp::SystemCall>({
      {SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}},
      {SYS_connect, {kDescriptor}},
      {SYS_getsockopt, {kDescriptor, SOL_SOCKET, SO_PEERCRED}},
      {SYS_geteuid},
      {arch::kOpenSystemCall, {0, O_RDONLY | O_CLOEXEC}},
      {SYS_sendmsg, {kDescriptor, 0, MSG_NOSIGNAL}},
      {SYS_read, {kDescriptor, 0, sizeof(protocol::Reply)}},
      {SYS_close, {kDescriptor}},
  });
  return std::ranges::all_of(kCalls, [](const seccomp::SystemCall& call) {
    return seccomp::evaluate_call(call) == seccomp::Verdict::kAllow;
  });
}

protocol::Reply exchange_message(const protocol::Message& message) {
  // Any process that shares the mailbox can forge a reply, so no code address may come from it.
  if (!process.is_supervised || message.type == protocol::MessageType::kFindAllocatorCall ||
      message.type == protocol::MessageType::kFindFunction)
    return {};
  Mailbox* mailbox = shared_mailbox;
  if (const auto reply = mailbox != nullptr ? post_message(*mailbox, message) : std::nullopt) return *reply;
  if (!is_vfork_child()) process.is_supervised = false;
  return {};
}

}  // namespace whofreed::agent::inline thread::supervisor_mailbox
