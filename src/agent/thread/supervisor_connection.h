// One socket connection to the supervisor. Every function is async-signal-safe.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <span>

#include "agent/base/scoped_descriptor.h"
#include "protocol/messages.h"

namespace whofreed::agent::inline thread {

class SupervisorConnection {
 public:
  SupervisorConnection();

  // The relay is a connection that stays open, also across exec, in a process whose network namespace does
  // not have the supervisor's socket. New connections are passed over it. Returns whether this call opened
  // it.
  static bool open_relay();
  static void close_unneeded_relay();
  static bool has_used_relay();
  static bool is_reachable_after_exec();

  [[nodiscard]] bool is_open() const { return socket_.get() >= 0; }
  // The supervisor has exited, or is out of reach.
  [[nodiscard]] bool is_refused() const { return socket_.get() == -ECONNREFUSED; }
  [[nodiscard]] pid_t get_supervisor_pid() const { return peer_.pid; }

  // Sets the token and the address map of `message`, and sends it with at most three `descriptors`. Returns
  // false on failure, as when the connection is not open.
  bool send_message(protocol::Message& message, std::span<const int> descriptors = {}) const;

  // Returns the default Reply if the supervisor closes the connection without one.
  [[nodiscard]] protocol::Reply receive_reply() const;

 private:
  ucred peer_{};
  ScopedDescriptor socket_;
};

}  // namespace whofreed::agent::inline thread
