#include "target/thread_stop.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "arch/kernel_registers.h"

namespace whofreed::target {
namespace {

using Clock = std::chrono::steady_clock;

struct StoppedThread {
  pid_t id;
  long pending_signal;  // arrived before the interrupt; delivered on detach
};

// Returns the stop signal in the low 8 bits and the ptrace event above them, or nullopt at `deadline`: a
// thread in uninterruptible sleep may never stop. WEXITED is omitted so that the exit status of a thread
// remains available to its parent, which may be this process.
std::optional<int> wait_for_stop(pid_t thread_id, Clock::time_point deadline) {
  siginfo_t info{};
  while (waitid(P_PID, thread_id, &info, WSTOPPED | __WALL | WNOHANG) == 0 && info.si_pid == 0 &&
         Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  return info.si_pid == thread_id ? std::optional(info.si_status) : std::nullopt;
}

void read_stopped_registers(ThreadSample& thread, bool is_interrupt_stop) {
  user_regs_struct saved{};
  iovec register_buffer{&saved, sizeof saved};
  if (ptrace(PTRACE_GETREGSET, thread.id, NT_PRSTATUS, &register_buffer) != 0) return;
  // A ptrace stop makes some system calls, such as epoll_wait, fail with an EINTR that the program does not
  // expect.
  if (is_interrupt_stop && thread.state == 'S' && arch::restart_interrupted_system_call(saved))
    ptrace(PTRACE_SETREGSET, thread.id, NT_PRSTATUS, &register_buffer);
  const arch::Registers registers = arch::to_registers(saved);
  if (registers.get_sp() != thread.registers.get_sp() || registers.get_pc() != thread.registers.get_pc()) {
    thread.system_call.reset();
    thread.is_unchanged = false;
  }
  thread.registers = registers;
  thread.has_all_registers = true;
  thread.thread_pointer = arch::get_thread_pointer(saved);
}

std::vector<StoppedThread> stop_threads(std::vector<ThreadSample>& threads, int& attach_error) {
  std::vector<ThreadSample*> seized_threads;
  for (ThreadSample& thread : threads) {
    if (ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) == 0) {
      ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr);
      seized_threads.push_back(&thread);
    } else if (errno != ESRCH) {
      attach_error = errno;
    }
  }
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  std::vector<StoppedThread> stopped_threads;
  for (ThreadSample* thread : seized_threads) {
    const std::optional<int> status = wait_for_stop(thread->id, deadline);
    if (!status) continue;
    const bool is_interrupt_stop = (*status >> 8) == PTRACE_EVENT_STOP;
    stopped_threads.push_back({thread->id, is_interrupt_stop ? 0 : *status});
    read_stopped_registers(*thread, is_interrupt_stop);
  }
  return stopped_threads;
}

}  // namespace

ThreadStop::ThreadStop(std::vector<ThreadSample>& threads) {
  try {
    tracer_thread_ = std::jthread([this, &threads] {
      const std::vector<StoppedThread> stopped_threads = stop_threads(threads, error_);
      stop_completed_.release();
      resume_requested_.acquire();
      for (const StoppedThread& thread : stopped_threads)
        ptrace(PTRACE_DETACH, thread.id, nullptr, thread.pending_signal);
    });
    stop_completed_.acquire();
  } catch (const std::system_error& error) {
    error_ = error.code().value();
  }
}

ThreadStop::~ThreadStop() { resume_requested_.release(); }

}  // namespace whofreed::target
