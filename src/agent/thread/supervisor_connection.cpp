#include "agent/thread/supervisor_connection.h"

#include <fcntl.h>

#include <cstring>
#include <optional>
#include <utility>

#include "agent/base/process.h"
#include "agent/thread/thread_state.h"
#include "debug/log.h"

namespace whofreed::agent::inline thread {
namespace {

using arch::invoke_system_call;

template <class... Arguments>
long retry_system_call(long syscall_number, Arguments... arguments) {
  long result = -EINTR;
  while (result == -EINTR) result = invoke_system_call(syscall_number, arguments...);
  return result;
}

// Above the descriptors that a program is likely to use, and below the usual limit.
constexpr int kMinRelayDescriptor = 900;
constexpr int kRelayDescriptorCount = 16;

constinit std::atomic<bool> is_relay_used = false;

bool send_with_descriptors(long socket, iovec payload, std::span<const int> descriptors) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(3 * sizeof(int))> control_buffer{};
  msghdr header{};
  header.msg_iov = &payload;
  header.msg_iovlen = 1;
  if (!descriptors.empty()) {
    header.msg_control = control_buffer.data();
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    auto* control_header = reinterpret_cast<cmsghdr*>(control_buffer.data());
    control_header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    control_header->cmsg_level = SOL_SOCKET;
    control_header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control_header), descriptors.data(), descriptors.size_bytes());
  }
  return std::cmp_equal(retry_system_call(SYS_sendmsg, socket, &header, MSG_NOSIGNAL), payload.iov_len);
}

bool read_peer(long socket, ucred& peer) {
  socklen_t peer_size = sizeof peer;
  return invoke_system_call(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0;
}

// Any user can bind an abstract socket name after its owner has exited, so `peer.uid` is verified.
long connect_directly(ucred& peer) {
  const long socket = invoke_system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (socket < 0) return socket;
  const protocol::SocketAddress address{.name = process.settings.socket_name};
  if (retry_system_call(SYS_connect, socket, &address, sizeof address) == 0 && read_peer(socket, peer) &&
      (peer.uid == process.settings.supervisor_uid || peer.uid == invoke_system_call(SYS_geteuid))) {
    return socket;
  }
  WHOFREED_LOG("cannot connect to the supervisor");
  invoke_system_call(SYS_close, socket);
  return -ECONNREFUSED;
}

bool can_connect_directly() {
  ucred peer{};
  return ScopedDescriptor(connect_directly(peer)).get() != -ECONNREFUSED;
}

// The program may have closed the relay and reused its number, so it is identified by its peer each time.
std::optional<int> find_relay() {
  const protocol::SocketAddress expected_address{.name = process.settings.socket_name};
  for (int descriptor = kMinRelayDescriptor; descriptor < kMinRelayDescriptor + kRelayDescriptorCount;
       ++descriptor) {
    protocol::SocketAddress address;
    socklen_t address_size = sizeof address;
    if (invoke_system_call(SYS_getpeername, descriptor, &address, &address_size) == 0 &&
        address_size == sizeof address && std::memcmp(&address, &expected_address, sizeof address) == 0)
      return descriptor;
  }
  return std::nullopt;
}

// The supervisor reads this process's pid from the new pair's credentials, which works across PID namespaces.
long connect_through_relay(ucred& peer) {
  const std::optional<int> relay = find_relay();
  std::array<int, 2> sockets{};
  if (!relay ||
      invoke_system_call(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    return -ECONNREFUSED;
  const ScopedDescriptor remote_socket(sockets[1]);
  char byte = 0;
  if (read_peer(*relay, peer) && send_with_descriptors(*relay, {&byte, 1}, {&sockets[1], 1})) {
    is_relay_used = true;
    return sockets[0];
  }
  invoke_system_call(SYS_close, sockets[0]);
  return -ECONNREFUSED;
}

long connect_to_supervisor(ucred& peer) {
  if (!process.is_supervised) return -ENOTCONN;
  const long socket = connect_directly(peer);
  return socket == -ECONNREFUSED ? connect_through_relay(peer) : socket;
}

}  // namespace

SupervisorConnection::SupervisorConnection() : socket_(connect_to_supervisor(peer_)) {}

bool SupervisorConnection::open_relay() {
  if (find_relay()) return false;
  const SupervisorConnection connection;
  protocol::Message message{.type = protocol::MessageType::kOpenRelay};
  if (!connection.send_message(message)) return false;
  const long relay = invoke_system_call(SYS_fcntl, connection.socket_.get(), F_DUPFD, kMinRelayDescriptor);
  if (relay >= kMinRelayDescriptor + kRelayDescriptorCount) invoke_system_call(SYS_close, relay);
  return relay >= 0;
}

void SupervisorConnection::close_unneeded_relay() {
  if (const std::optional<int> relay = find_relay(); relay && can_connect_directly())
    invoke_system_call(SYS_close, *relay);
}

bool SupervisorConnection::has_used_relay() { return is_relay_used; }

bool SupervisorConnection::is_reachable_after_exec() {
  if (can_connect_directly()) return true;
  const std::optional<int> relay = find_relay();
  return relay && invoke_system_call(SYS_fcntl, *relay, F_GETFD) == 0;
}

bool SupervisorConnection::send_message(protocol::Message& message, std::span<const int> descriptors) const {
  if (!is_open()) return false;
  WHOFREED_LOG("sending message: type ", message.type, ", address ", debug::Hex{message.address}, ", signal ",
               message.signal.number, ", text '", message.get_name(), "'");
  message.token = process.settings.token;
  message.address_map_base = process.address_map.base;
  message.allocation_counts = take_allocation_counts();
  return send_with_descriptors(socket_.get(), {&message, sizeof message}, descriptors);
}

protocol::Reply SupervisorConnection::receive_reply() const {
  protocol::Reply reply;
  if (retry_system_call(SYS_read, socket_.get(), &reply, sizeof reply) != sizeof reply) reply = {};
  WHOFREED_LOG("received reply: action ", reply.action, ", block ", debug::Hex{reply.block});
  return reply;
}

}  // namespace whofreed::agent::inline thread
