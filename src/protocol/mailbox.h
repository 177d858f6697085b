// Shared memory that carries the messages of a process that can no longer connect to the supervisor, because
// of a seccomp filter or a network namespace. The agent needs no system call to use it; the supervisor polls
// it. Children inherit the mapping through fork.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "protocol/messages.h"

namespace whofreed::protocol {

inline constexpr std::string_view kMailboxFileName = "whofreed-mailbox";

enum class MailboxState : uint32_t {  // NOLINT(performance-enum-size): it keeps the header 64 bytes long
  // Set by the agent.
  kIdle,
  kClaimed,
  kPosted,
  // Set by the supervisor.
  kAccepted,
  kReplied,
  kRefused,  // the supervisor cannot read the sender
};

struct MailboxEntry {
  int64_t pid;  // in the sender's PID namespace
  Message message;
  Reply reply;
};

struct MailboxHeader {
  static constexpr size_t kEntryCount = 15;

  uint32_t is_closed;  // the supervisor has exited
  std::array<MailboxState, kEntryCount> states;
};

struct Mailbox {
  MailboxHeader header;
  std::array<MailboxEntry, MailboxHeader::kEntryCount> entries;
};
static_assert(sizeof(Mailbox) == 64 + (MailboxHeader::kEntryCount * (8 + sizeof(Message) + sizeof(Reply))));

}  // namespace whofreed::protocol
