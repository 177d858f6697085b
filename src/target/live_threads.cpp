#include "target/live_threads.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <iterator>
#include <map>
#include <sstream>

#include "arch/pthread_address.h"

namespace whofreed::target {
namespace {

namespace fs = std::filesystem;

std::string read_first_page(const fs::path& file) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(arch::kPageSize, '\0');
  text.resize(std::max<ssize_t>(read(descriptor.get(), text.data(), text.size()), 0));
  return text;
}

std::vector<std::string> split_words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>()};
}

uint64_t parse_number(const std::string& word) { return std::strtoull(word.c_str(), nullptr, 0); }

// The `syscall` file contains either "running", or the system call number, its arguments if the thread is in
// a call, the stack pointer and the program counter.
void read_system_call(const fs::path& task_directory, ThreadSample& thread) {
  const std::vector<std::string> words = split_words(read_first_page(task_directory / "syscall"));
  if (words.size() < 3) return;
  thread.registers.values[arch::kStackPointer] = parse_number(words[words.size() - 2]);
  thread.registers.values[arch::kProgramCounter] = parse_number(words.back());
  SystemCall call{.number = static_cast<long>(parse_number(words.front()))};
  if (words.size() != call.arguments.size() + 3) return;
  for (size_t i = 0; i < call.arguments.size(); ++i)
    thread.registers.values.at(arch::kSystemCallArgumentRegisters.at(i)) = call.arguments.at(i) =
        parse_number(words[i + 1]);
  thread.system_call = call;
}

// Returns the last word of the line of a `status` file that starts with `label`, or an empty string.
std::string find_last_status_word(const std::string& status, std::string_view label) {
  const size_t line_start = status.find(std::format("\n{}", label));
  if (line_start == std::string::npos) return {};
  return split_words(status.substr(line_start, status.find('\n', line_start + 1) - line_start)).back();
}

// NSpid lists the thread's ids from the outermost PID namespace to its own.
pid_t parse_namespace_id(const std::string& status) {
  return static_cast<pid_t>(parse_number(find_last_status_word(status, "NSpid:")));
}

uint64_t parse_context_switch_count(const std::string& status) {
  const std::string_view label = "ctxt_switches:";
  uint64_t sum = 0;
  for (size_t position = 0; (position = status.find(label, position)) != std::string::npos;)
    sum += parse_number(status.substr(position += label.size()));
  return sum;
}

}  // namespace

std::vector<pid_t> list_numeric_entries(const fs::path& proc_directory) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (fs::directory_iterator entry(proc_directory, error), end; entry != end && !error;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    pid_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id > 0) ids.push_back(id);
  }
  return ids;
}

std::vector<pid_t> list_thread_ids(pid_t pid) {
  return list_numeric_entries(std::format("/proc/{}/task", pid));
}

TaskStatus read_task_status(const fs::path& task_directory) {
  constexpr uint64_t kExitingFlag = 4;
  // The command name may contain any character, including parentheses.
  const std::string line = read_first_page(task_directory / "stat");
  const size_t start = line.find('(') + 1;
  const size_t end = line.rfind(')');
  const std::vector<std::string> fields = split_words(line.substr(end + 1));
  // `field_number` is one-based, as in proc(5).
  const auto parse_field = [&](size_t field_number) { return parse_number(fields.at(field_number - 3)); };
  if (fields.size() < 50) return {};
  return {.name = line.substr(start, end - start),
          .state = fields[0][0],
          .parent_pid = static_cast<pid_t>(parse_field(4)),
          .exiting = (parse_field(9) & kExitingFlag) != 0,
          .resident_bytes = parse_field(24) * arch::kPageSize,
          .wait_status = static_cast<int>(parse_field(52))};
}

Descriptor open_process_file(pid_t pid, const char* name) {
  pid_t live_thread_id = pid;
  if (read_task_status(std::format("/proc/{}", pid)).state == 'Z') {
    for (const pid_t thread_id : list_thread_ids(pid)) live_thread_id = thread_id;
  }
  return Descriptor(
      open(std::format("/proc/{}/task/{}/{}", pid, live_thread_id, name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::vector<ThreadSample> sample_threads(pid_t pid) {
  std::vector<ThreadSample> threads;
  for (const pid_t id : list_thread_ids(pid)) {
    const fs::path task_directory = std::format("/proc/{}/task/{}", pid, id);
    TaskStatus status = read_task_status(task_directory);
    if (status.state == 'X' || status.state == 'Z') continue;
    ThreadSample& thread =
        threads.emplace_back(ThreadSample{.id = id, .name = std::move(status.name), .state = status.state});
    read_system_call(task_directory, thread);
    const std::string status_text = read_first_page(task_directory / "status");
    thread.context_switch_count = parse_context_switch_count(status_text);
    thread.caught_signal_mask = parse_number("0x" + find_last_status_word(status_text, "SigCgt:"));
    thread.namespace_id = parse_namespace_id(status_text);
  }
  return threads;
}

void resample_threads(pid_t pid, std::vector<ThreadSample>& threads) {
  const std::vector<ThreadSample> previous_samples = std::exchange(threads, sample_threads(pid));
  std::map<pid_t, const ThreadSample*> previous_by_id;
  for (const ThreadSample& thread : previous_samples) previous_by_id[thread.id] = &thread;
  for (ThreadSample& thread : threads) {
    const ThreadSample* previous = previous_by_id[thread.id];
    thread.is_unchanged = previous != nullptr && thread.state == 'S' && previous->state == 'S' &&
                          thread.context_switch_count == previous->context_switch_count &&
                          thread.system_call == previous->system_call;
  }
}

// glibc registers a robust futex list that is a member of the thread's `struct pthread`, so search backward
// from the list for the thread control block.
void find_thread_pointers(const Memory& memory, std::vector<ThreadSample>& threads) {
  constexpr size_t kSearchWordCount = 128;
  for (ThreadSample& thread : threads) {
    uint64_t robust_list_address = 0;
    size_t size = 0;
    if (thread.thread_pointer != 0 ||
        syscall(SYS_get_robust_list, thread.id, &robust_list_address, &size) != 0)
      continue;
    const uint64_t start = robust_list_address - (kSearchWordCount * arch::kWordSize);
    const auto words = memory.read_array<uint64_t>(start, kSearchWordCount);
    arch::ThreadControlBlockHeader header{};
    for (size_t i = 0; i + header.size() <= words.size(); ++i) {
      const uint64_t address = start + (i * arch::kWordSize);
      std::ranges::copy(std::span(words).subspan(i, header.size()), header.begin());
      if (arch::is_thread_pointer(address, header)) thread.thread_pointer = address;
    }
  }
}

void find_namespace_ids(const Memory& memory, std::vector<ThreadSample>& threads) {
  for (ThreadSample& thread : threads) {
    const uint64_t pointer = thread.thread_pointer;
    if (thread.namespace_id == 0 && pointer != 0 &&
        arch::is_thread_pointer(pointer, memory.read<arch::ThreadControlBlockHeader>(pointer)))
      thread.namespace_id =
          memory.read<pid_t>(arch::get_pthread_address(pointer) + arch::kPthreadThreadIdOffset);
  }
}

pid_t translate_thread_id(pid_t pid, pid_t namespace_id) {
  const auto has_namespace_id = [&](pid_t id) {
    return parse_namespace_id(read_first_page(std::format("/proc/{}/task/{}/status", pid, id))) ==
           namespace_id;
  };
  if (has_namespace_id(namespace_id)) return namespace_id;
  const std::vector<pid_t> ids = list_thread_ids(pid);
  const auto found = std::ranges::find_if(ids, has_namespace_id);
  return found == ids.end() ? 0 : *found;
}

}  // namespace whofreed::target
