#include "agent/hooks/namespace_interceptors.h"

#include <sched.h>

#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/thread/supervisor_connection.h"
#include "agent/thread/supervisor_mailbox.h"

namespace whofreed::agent::hooks {

// The relay survives exec, and the mailbox survives a program that closes all of its descriptors.
bool prepare_namespace_change(uint64_t clone_flags) {
  // In another user namespace, the agent may be unable to verify the supervisor's uid.
  if ((clone_flags & (CLONE_NEWNET | CLONE_NEWUSER)) != 0) supervisor_mailbox::open_mailbox();
  return (clone_flags & CLONE_NEWNET) != 0 && SupervisorConnection::open_relay();
}

void finish_namespace_change(bool has_opened_relay) {
  if (has_opened_relay) SupervisorConnection::close_unneeded_relay();
}

uint64_t to_clone_flags(int namespace_type) {
  return namespace_type == 0 ? CLONE_NEWNET : static_cast<unsigned>(namespace_type);
}

WHOFREED_HOOK int unshare(int flags) noexcept {
  static constinit NextFunction<decltype(::unshare)> next_unshare{"unshare"};
  const bool has_opened_relay = prepare_namespace_change(static_cast<unsigned>(flags));
  const int result = next_unshare(flags);
  finish_namespace_change(has_opened_relay);
  return result;
}

WHOFREED_HOOK int setns(int descriptor, int namespace_type) noexcept {
  static constinit NextFunction<decltype(::setns)> next_setns{"setns"};
  const bool has_opened_relay = prepare_namespace_change(to_clone_flags(namespace_type));
  const int result = next_setns(descriptor, namespace_type);
  finish_namespace_change(has_opened_relay);
  return result;
}

}  // namespace whofreed::agent::hooks
