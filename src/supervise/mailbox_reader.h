// The supervisor's side of protocol/mailbox.h. It presents each message as an ordinary AgentRequest.
#pragma once

#include <chrono>
#include <vector>

#include "protocol/mailbox.h"
#include "supervise/agent_request.h"

namespace whofreed::supervise {

// The target can truncate the mailbox's file, so it is read and written but not mapped.
class MailboxReader {
 public:
  // `request` is a kOpenMailbox message with its three descriptors.
  explicit MailboxReader(AgentRequest& request);
  ~MailboxReader();
  MailboxReader(const MailboxReader&) = delete;
  MailboxReader& operator=(const MailboxReader&) = delete;

  // Writes the replies to earlier requests into the mailbox, and appends new ones to `requests`.
  void exchange_messages(std::vector<AgentRequest>& requests);

  // Returns whether a process still maps the mailbox.
  [[nodiscard]] bool is_mapped() const;

 private:
  void accept_message(size_t index, std::vector<AgentRequest>& requests);
  void forward_reply(size_t index);
  void reclaim_abandoned_entry(size_t index);
  void write_state(size_t index, protocol::MailboxState state) const;
  // Returns false unless `request.pid` maps this mailbox and may be read.
  bool open_child_files(AgentRequest& request) const;

  pid_t owner_pid_;
  pid_t owner_namespace_pid_;
  std::vector<Descriptor> owner_files_;  // `mem` and `maps`
  Descriptor file_;
  // For each accepted entry, the peer of its AgentRequest::connection.
  std::array<Descriptor, protocol::MailboxHeader::kEntryCount> reply_sockets_;
  // For each entry, the pid of its latest sender and when that sender was last answered.
  std::array<pid_t, protocol::MailboxHeader::kEntryCount> sender_pids_{};
  std::array<std::chrono::steady_clock::time_point, protocol::MailboxHeader::kEntryCount> answer_times_{};
};

}  // namespace whofreed::supervise
