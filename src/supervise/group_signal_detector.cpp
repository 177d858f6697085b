#include "supervise/group_signal_detector.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>

#include "supervise/spawn.h"

namespace whofreed::supervise {
namespace {

// A `pkill whofreed` that also matched the helper would be mistaken for a signal to the group.
void erase_process_name() {
  prctl(PR_SET_NAME, "signal-helper");
  std::ifstream command_line("/proc/self/cmdline");
  command_line.ignore(std::numeric_limits<std::streamsize>::max());
  std::memset(program_invocation_name, 0, static_cast<size_t>(command_line.gcount()));
}

// Replies to each signal number with the pid of that pending signal's sender, or with -1.
[[noreturn]] void serve_signal_queries(int socket_fd) {
  erase_process_name();
  for (const int descriptor : list_own_descriptors()) {
    if (descriptor != socket_fd) close(descriptor);
  }
  for (int signal_number = 0; read(socket_fd, &signal_number, sizeof signal_number) > 0;) {
    sigset_t signal_set;
    sigemptyset(&signal_set);
    sigaddset(&signal_set, signal_number);
    siginfo_t signal_info{};
    const timespec zero_timeout{};
    const pid_t sender_pid =
        sigtimedwait(&signal_set, &signal_info, &zero_timeout) > 0 ? signal_info.si_pid : -1;
    send(socket_fd, &sender_pid, sizeof sender_pid, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupSignalDetector::GroupSignalDetector() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot create a socket pair");
  socket_ = Descriptor(sockets[0]);
  const Descriptor helper_socket(sockets[1]);
  helper_pid_ = fork_dependent_child();
  if (helper_pid_ == 0) serve_signal_queries(helper_socket.get());
}

GroupSignalDetector::~GroupSignalDetector() {
  // If the event loop has reaped the helper, `helper_pid_` may belong to another process.
  if (waitpid(helper_pid_, nullptr, WNOHANG) != 0) return;
  kill(helper_pid_, SIGKILL);
  waitpid(helper_pid_, nullptr, 0);
}

bool GroupSignalDetector::consume_signal(int signal_number, pid_t sender_pid) {
  constexpr int kResumeIntervalMilliseconds = 500;
  if (send(socket_.get(), &signal_number, sizeof signal_number, MSG_NOSIGNAL) < 0) return false;
  // The helper is still stopped if the group received SIGSTOP and only the supervisor received SIGCONT.
  for (pollfd poll_entry{.fd = socket_.get(), .events = POLLIN};
       poll(&poll_entry, 1, kResumeIntervalMilliseconds) == 0;)
    kill(helper_pid_, SIGCONT);
  pid_t helper_sender_pid = -1;
  return read(socket_.get(), &helper_sender_pid, sizeof helper_sender_pid) > 0 &&
         helper_sender_pid == sender_pid;
}

}  // namespace whofreed::supervise
