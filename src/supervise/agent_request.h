// A message that the supervisor has received from an agent.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <vector>

#include "os/descriptor.h"
#include "protocol/messages.h"

namespace whofreed::supervise {

// The sending thread blocks until send_reply() is called or this object is destroyed.
struct AgentRequest {
  protocol::Message message;
  pid_t pid = 0;
  Descriptor connection;
  std::vector<Descriptor> descriptors;

  void send_reply(const protocol::Reply& reply) const {
    send(connection.get(), &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
};

}  // namespace whofreed::supervise
