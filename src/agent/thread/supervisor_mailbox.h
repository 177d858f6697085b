// The agent's side of protocol/mailbox.h. Every function is async-signal-safe.
#pragma once

#include "protocol/messages.h"

namespace whofreed::agent::inline thread::supervisor_mailbox {

// Creates the mailbox, unless the process has one, and passes it to the supervisor. Call it while the thread
// can still connect. The process keeps no descriptor. A failure is reported as a coverage gap.
void open_mailbox();
bool is_open();

// Returns whether the calling thread's seccomp filters allow every system call of a request over the socket.
bool are_socket_calls_allowed();

// Returns the default Reply, and clears `process.is_supervised`, if the supervisor does not answer.
protocol::Reply exchange_message(const protocol::Message& message);

}  // namespace whofreed::agent::inline thread::supervisor_mailbox
