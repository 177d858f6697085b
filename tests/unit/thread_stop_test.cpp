#include "target/thread_stop.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "os/descriptor.h"

namespace whofreed {
namespace {

// The parent of a vfork cannot enter a ptrace stop until its child exits.
TEST(ThreadStop, ThreadThatMissesTheDeadlineIsNotStoppedLater) {
  const Pipe started = make_pipe();
  Pipe released = make_pipe();
  char byte = 0;
  const pid_t pid = fork();
  if (pid == 0) {
    close(released.write_end.get());
    // The test needs a thread that is blocked in vfork.
    // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
    if (vfork() == 0)
      _exit(write(started.write_end.get(), &byte, 1) + read(released.read_end.get(), &byte, 1) == 1 ? 0 : 1);
    // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
    _exit(0);
  }
  ASSERT_EQ(read(started.read_end.get(), &byte, 1), 1);
  std::vector<target::ThreadSample> threads{{.id = pid}};
  EXPECT_EQ(target::ThreadStop(threads).get_error(), 0);
  EXPECT_FALSE(threads[0].has_all_registers);
  released.write_end = {};
  int wait_status = 0;
  ASSERT_EQ(waitpid(pid, &wait_status, WUNTRACED), pid);
  EXPECT_TRUE(WIFEXITED(wait_status));
  if (WIFSTOPPED(wait_status)) kill(pid, SIGKILL);
}

}  // namespace
}  // namespace whofreed
