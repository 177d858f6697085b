#include "supervise/listener.h"

#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <stdexcept>
#include <system_error>

#include "debug/log.h"

namespace whofreed::supervise {
namespace {

// Each request holds up to four file descriptors, and RLIMIT_NOFILE may be as low as 1,024.
constexpr size_t kMaxAcceptBatchSize = 128;
constexpr std::chrono::milliseconds kMailboxPollInterval{5};

template <class T>
T generate_random_value() {
  T value{};
  if (getentropy(&value, sizeof value) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy failed");
  return value;
}

ucred read_peer_credentials(const Descriptor& connection) {
  ucred credentials{};
  socklen_t credentials_size = sizeof credentials;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &credentials_size);
  return credentials;
}

// Does not block. Returns the result of recvmsg.
ssize_t receive_with_descriptors(const Descriptor& connection, iovec payload,
                                 std::vector<Descriptor>& descriptors) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(3 * sizeof(int))> control_buffer{};
  msghdr header{.msg_iov = &payload,
                .msg_iovlen = 1,
                .msg_control = control_buffer.data(),
                .msg_controllen = control_buffer.size()};
  const ssize_t bytes_received = recvmsg(connection.get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const cmsghdr* control_message = bytes_received < 0 ? nullptr : CMSG_FIRSTHDR(&header);
  if (control_message == nullptr || control_message->cmsg_type != SCM_RIGHTS) return bytes_received;
  for (size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= control_message->cmsg_len;
       offset += sizeof(int)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(control_message) + offset, sizeof descriptor);
    descriptors.emplace_back(descriptor);
  }
  return bytes_received;
}

}  // namespace

Listener::Listener(protocol::Settings& settings)
    : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      token_(generate_random_value<uint64_t>()) {
  settings.token = token_;
  settings.supervisor_uid = geteuid();
  std::ranges::transform(generate_random_value<std::array<uint8_t, sizeof settings.socket_name>>(),
                         settings.socket_name.begin(),
                         [](uint8_t byte) { return static_cast<char>('a' + (byte % 26)); });
  const protocol::SocketAddress address{.name = settings.socket_name};
  if (!socket_ || bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a local socket for the agent");
  }
}

void Listener::accept_connections() {
  for (size_t i = 0; i < kMaxAcceptBatchSize; ++i) {
    Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) return;
    const ucred peer_credentials = read_peer_credentials(connection);
    // Only descendants of a root supervisor can change their uid. Their messages still require `token_`.
    if (peer_credentials.uid != geteuid() && geteuid() != 0) continue;
    pending_requests_.push_back({.pid = peer_credentials.pid, .connection = std::move(connection)});
  }
}

bool Listener::accept_relayed_connections(const Descriptor& relay) {
  for (size_t i = 0; i < kMaxAcceptBatchSize; ++i) {
    char byte = 0;
    std::vector<Descriptor> connections;
    const ssize_t bytes_received = receive_with_descriptors(relay, {&byte, 1}, connections);
    if (bytes_received <= 0) return bytes_received < 0 && errno == EAGAIN;
    for (Descriptor& connection : connections)
      pending_requests_.push_back(
          {.pid = read_peer_credentials(connection).pid, .connection = std::move(connection)});
  }
  return true;
}

bool Listener::try_receive_request(AgentRequest& request, std::vector<AgentRequest>& received_requests) {
  const ssize_t bytes_received = receive_with_descriptors(
      request.connection, {&request.message, sizeof request.message}, request.descriptors);
  if (bytes_received < 0) return errno != EAGAIN;
  // A message of any version has `version` and `token` at the same offsets.
  if (request.message.token != token_) return true;
  if (request.message.version != protocol::kProtocolVersion) {
    throw std::runtime_error(
        std::format("process {} loaded an agent with protocol version {}, but this whofreed uses version {}; "
                    "reinstall whofreed, and remove any other copy of its agent from LD_PRELOAD",
                    request.pid, request.message.version, protocol::kProtocolVersion));
  }
  WHOFREED_LOG("received message: type ", request.message.type, ", process ", request.pid);
  if (bytes_received != sizeof request.message) return true;
  if (request.message.type == protocol::MessageType::kOpenRelay) {
    relays_.push_back(std::move(request.connection));
  } else if (request.message.type != protocol::MessageType::kOpenMailbox) {
    received_requests.push_back(std::move(request));
  } else if (request.descriptors.size() == 3) {
    mailboxes_.emplace_back(request);
  }
  return true;
}

void Listener::poll_mailboxes(std::vector<AgentRequest>& received_requests) {
  mailboxes_.remove_if([](const MailboxReader& mailbox) { return !mailbox.is_mapped(); });
  for (MailboxReader& mailbox : mailboxes_) mailbox.exchange_messages(received_requests);
}

std::vector<AgentRequest> Listener::wait_for_requests(int wakeup_fd,
                                                      std::optional<std::chrono::milliseconds> timeout) {
  std::vector<pollfd> poll_fds{{.fd = socket_.get(), .events = POLLIN}, {.fd = wakeup_fd, .events = POLLIN}};
  for (const AgentRequest& request : pending_requests_)
    poll_fds.push_back({.fd = request.connection.get(), .events = POLLIN});
  for (const Descriptor& relay : relays_) poll_fds.push_back({.fd = relay.get(), .events = POLLIN});
  std::vector<AgentRequest> received_requests;
  poll_mailboxes(received_requests);
  if (!mailboxes_.empty()) timeout = std::min(timeout.value_or(kMailboxPollInterval), kMailboxPollInterval);
  if (!received_requests.empty()) timeout = std::chrono::milliseconds::zero();
  poll(poll_fds.data(), poll_fds.size(),
       timeout ? static_cast<int>(std::clamp<int64_t>(timeout->count(), 0, INT32_MAX)) : -1);
  accept_connections();
  std::erase_if(relays_, [&](const Descriptor& relay) { return !accept_relayed_connections(relay); });
  std::erase_if(pending_requests_,
                [&](AgentRequest& request) { return try_receive_request(request, received_requests); });
  // Drop the oldest idle connections so that they cannot exhaust the supervisor's file descriptors.
  if (pending_requests_.size() > 2 * kMaxAcceptBatchSize)
    pending_requests_.erase(pending_requests_.begin(), pending_requests_.end() - (2 * kMaxAcceptBatchSize));
  return received_requests;
}

}  // namespace whofreed::supervise
