// Samples the threads of a running process through /proc, without stopping or signaling them.
#pragma once

#include <filesystem>
#include <vector>

#include "os/descriptor.h"
#include "target/memory.h"
#include "target/thread_sample.h"

namespace whofreed::target {

// Returns the entries of `proc_directory` whose names are positive integers.
std::vector<pid_t> list_numeric_entries(const std::filesystem::path& proc_directory);
std::vector<pid_t> list_thread_ids(pid_t pid);

struct TaskStatus {
  std::string name;
  char state = 'X';
  pid_t parent_pid = 0;
  bool exiting = false;

  uint64_t resident_bytes = 0;
  int wait_status = 0;  // valid only for a zombie
};

// Parses the `stat` file in `task_directory`, such as /proc/PID. `state` is 'X' if the file is missing.
TaskStatus read_task_status(const std::filesystem::path& task_directory);

// Opens the /proc file `name`, such as `mem`, through a live thread. The main thread's files are unusable
// after that thread has exited.
Descriptor open_process_file(pid_t pid, const char* name);

// If the ptrace access check fails, the samples have no system call and no registers.
std::vector<ThreadSample> sample_threads(pid_t pid);
// Replaces `threads` with a new sample, and sets `is_unchanged` on each thread that has not run since the
// previous one.
void resample_threads(pid_t pid, std::vector<ThreadSample>& threads);
void find_thread_pointers(const Memory& memory, std::vector<ThreadSample>& threads);
// Sets each `namespace_id` that /proc did not supply, as for a core, from glibc's `struct pthread`.
void find_namespace_ids(const Memory& memory, std::vector<ThreadSample>& threads);

// Translates `namespace_id`, a thread id that process `pid` recorded, to this process's PID namespace.
// Returns 0 if there is no such thread.
pid_t translate_thread_id(pid_t pid, pid_t namespace_id);

}  // namespace whofreed::target
