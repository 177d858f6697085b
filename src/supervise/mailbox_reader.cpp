#include "supervise/mailbox_reader.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <format>
#include <fstream>

namespace whofreed::supervise {
namespace {

using protocol::Mailbox;
using protocol::MailboxEntry;
using protocol::MailboxState;

off_t get_entry_offset(size_t index) {
  return static_cast<off_t>(offsetof(Mailbox, entries) + (index * sizeof(MailboxEntry)));
}

template <class T>
bool write_mailbox_field(const Descriptor& file, off_t offset, const T& value) {
  return pwrite(file.get(), &value, sizeof value, offset) == sizeof value;
}

// Only a memfd or a file of tmpfs has seals. A pipe or a device in its place could block the supervisor.
Descriptor reopen_memory_file(const Descriptor& file) {
  if (fcntl(file.get(), F_GET_SEALS) < 0) return {};
  return Descriptor(open(std::format("/proc/self/fd/{}", file.get()).c_str(), O_RDWR | O_CLOEXEC));
}

bool is_writable_descriptor(const Descriptor& file) {
  return (fcntl(file.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
}

}  // namespace

MailboxReader::MailboxReader(AgentRequest& request)
    : owner_pid_(request.pid),
      owner_namespace_pid_(static_cast<pid_t>(request.message.address)),
      owner_files_(std::move(request.descriptors)) {
  const Descriptor mapped_file = std::move(owner_files_.back());
  owner_files_.pop_back();
  if (is_writable_descriptor(mapped_file)) file_ = reopen_memory_file(mapped_file);
  // The agent's mappings keep this open file description, and so its lock, until the last one is unmapped.
  flock(mapped_file.get(), LOCK_SH | LOCK_NB);
}

MailboxReader::~MailboxReader() {
  write_mailbox_field(file_, offsetof(protocol::MailboxHeader, is_closed), uint32_t{1});
}

bool MailboxReader::is_mapped() const { return file_ && flock(file_.get(), LOCK_EX | LOCK_NB) != 0; }

void MailboxReader::exchange_messages(std::vector<AgentRequest>& requests) {
  protocol::MailboxHeader header{};
  if (pread(file_.get(), &header, sizeof header, 0) != sizeof header) return;
  for (size_t i = 0; i < header.states.size(); ++i) {
    if (reply_sockets_[i]) {
      forward_reply(i);
    } else if (header.states[i] == MailboxState::kPosted) {
      accept_message(i, requests);
    } else if (header.states[i] == MailboxState::kReplied || header.states[i] == MailboxState::kRefused) {
      reclaim_abandoned_entry(i);
    }
  }
}

void MailboxReader::accept_message(size_t index, std::vector<AgentRequest>& requests) {
  MailboxEntry entry{};
  std::array<int, 2> sockets{};
  if (pread(file_.get(), &entry, sizeof entry, get_entry_offset(index)) != sizeof entry ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    return;
  Descriptor reply_socket(sockets[0]);
  // A coverage gap is the same whichever process sends it.
  const bool is_owner =
      entry.pid == owner_namespace_pid_ || entry.message.type == protocol::MessageType::kCoverageGap;
  AgentRequest& request = requests.emplace_back(
      entry.message, is_owner ? owner_pid_ : static_cast<pid_t>(entry.pid), Descriptor(sockets[1]));
  sender_pids_[index] = request.pid;
  answer_times_[index] = std::chrono::steady_clock::now();
  if (is_owner) {
    for (const Descriptor& owner_file : owner_files_)
      request.descriptors.emplace_back(fcntl(owner_file.get(), F_DUPFD_CLOEXEC, 0));
  } else if (!open_child_files(request)) {
    request = {.message = {.type = protocol::MessageType::kCoverageGap,
                           .coverage_gap = protocol::CoverageGap::kUnreachableProcess},
               .pid = owner_pid_};
    if (entry.message.type == protocol::MessageType::kStarted) request.message.text = entry.message.text;
    write_state(index, MailboxState::kRefused);
    return;
  }
  reply_sockets_[index] = std::move(reply_socket);
  write_state(index, MailboxState::kAccepted);
}

void MailboxReader::forward_reply(size_t index) {
  protocol::Reply reply;
  if (recv(reply_sockets_[index].get(), &reply, sizeof reply, MSG_DONTWAIT) < 0) return;
  write_mailbox_field(file_, get_entry_offset(index) + off_t{offsetof(MailboxEntry, reply)}, reply);
  write_state(index, MailboxState::kReplied);
  reply_sockets_[index] = {};
  answer_times_[index] = std::chrono::steady_clock::now();
}

// A sender that was killed never frees its entry. The delay covers a live sender in another PID namespace.
void MailboxReader::reclaim_abandoned_entry(size_t index) {
  constexpr std::chrono::milliseconds kReclaimDelay{500};
  if (std::chrono::steady_clock::now() - answer_times_[index] > kReclaimDelay &&
      !std::filesystem::exists(std::format("/proc/{}", sender_pids_[index])))
    write_state(index, MailboxState::kIdle);
}

// The kernel may copy a word bytewise, and the agent may change the state as soon as its low byte is written.
void MailboxReader::write_state(size_t index, MailboxState state) const {
  write_mailbox_field(file_,
                      static_cast<off_t>(offsetof(protocol::MailboxHeader, states) + (index * sizeof state)),
                      static_cast<uint8_t>(state));
}

// The pid is untrusted, and in another PID namespace it is that of an unrelated process.
bool MailboxReader::open_child_files(AgentRequest& request) const {
  struct stat file_status{};
  fstat(file_.get(), &file_status);
  const std::string directory = std::format("/proc/{}/", request.pid);
  std::ifstream mappings(directory + "maps");
  for (std::string line; std::getline(mappings, line);) {
    if (!line.contains(protocol::kMailboxFileName) || !line.contains(std::format(" {} ", file_status.st_ino)))
      continue;
    for (const char* name : {"mem", "maps"})
      request.descriptors.emplace_back(open((directory + name).c_str(), O_RDONLY | O_CLOEXEC));
    return request.descriptors.front() && request.descriptors.back();
  }
  return false;
}

}  // namespace whofreed::supervise
