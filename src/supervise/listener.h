// The socket server that receives messages from agents.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>
#include <list>
#include <optional>
#include <vector>

#include "os/descriptor.h"
#include "protocol/messages.h"
#include "protocol/settings.h"
#include "supervise/agent_request.h"
#include "supervise/mailbox_reader.h"

namespace whofreed::supervise {

class Listener {
 public:
  // Stores the socket name, the authentication token and the supervisor's uid in `settings`.
  explicit Listener(protocol::Settings& settings);

  // Blocks until a message arrives, `wakeup_fd` is readable or `timeout` expires, and only briefly while a
  // mailbox is open. Returns the requests in connection order. Throws if an agent has another protocol
  // version.
  std::vector<AgentRequest> wait_for_requests(int wakeup_fd,
                                              std::optional<std::chrono::milliseconds> timeout);

 private:
  void accept_connections();
  // Returns false once every process has closed `relay`.
  bool accept_relayed_connections(const Descriptor& relay);
  void poll_mailboxes(std::vector<AgentRequest>& received_requests);
  // Returns false if the message has not arrived yet. Appends a valid one to `received_requests`.
  bool try_receive_request(AgentRequest& request, std::vector<AgentRequest>& received_requests);

  Descriptor socket_;
  uint64_t token_ = 0;
  std::vector<AgentRequest> pending_requests_;
  std::vector<Descriptor> relays_;
  std::list<MailboxReader> mailboxes_;
};

}  // namespace whofreed::supervise
