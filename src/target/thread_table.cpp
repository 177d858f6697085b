#include "target/thread_table.h"

#include <algorithm>
#include <cstring>
#include <format>

#include "target/live_threads.h"

namespace whofreed::target {

using protocol::ThreadRecord;

uint64_t ThreadTable::get_record_address(uint16_t thread_number) const {
  return process_.get_heap().get_address_map().get_state_address() +
         offsetof(protocol::ProcessState, threads) + (thread_number * sizeof(ThreadRecord));
}

ThreadRecord ThreadTable::read_record(uint16_t thread_number) const {
  return process_.get_heap().get_memory().read<ThreadRecord>(get_record_address(thread_number));
}

uint16_t ThreadTable::find_thread_number(const ThreadSample& thread) {
  if (!numbers_by_thread_id_) {
    const HeapReader& heap = process_.get_heap();
    const size_t record_count = std::min<size_t>(heap.get_header().thread_count, protocol::kMaxThreadRecords);
    const auto records = heap.get_memory().read_array<ThreadRecord>(get_record_address(0), record_count);
    numbers_by_thread_id_.emplace();
    for (size_t thread_number = 1; thread_number < records.size(); ++thread_number)
      (*numbers_by_thread_id_)[records[thread_number].id] = thread_number;
  }
  return (*numbers_by_thread_id_)[thread.get_namespace_id()];
}

ThreadRecord ThreadTable::find_record(const ThreadSample& thread) {
  const uint16_t thread_number = find_thread_number(thread);
  return thread_number == 0 ? ThreadRecord{} : read_record(thread_number);
}

// Omits `name` if it equals the program name, which threads inherit by default.
Thread ThreadTable::make_named_thread(int number, std::string name) const {
  return make_thread(number, name == process_.get_program() ? "" : std::move(name));
}

Thread ThreadTable::identify_thread(uint16_t thread_number) const {
  if (thread_number <= Thread::kMainNumber) return make_thread(thread_number);
  const ThreadRecord record = read_record(thread_number);
  std::string name(record.name.data(), strnlen(record.name.data(), record.name.size()));
  if (name.empty() && process_.is_live()) {
    const pid_t pid = process_.get_id();
    name = read_command_name(std::format("/proc/{}/task/{}", pid, translate_thread_id(pid, record.id)));
  }
  return make_named_thread(thread_number, std::move(name));
}

Thread ThreadTable::identify_thread(const ThreadSample& thread) {
  if (thread.id == process_.get_id()) return make_thread(Thread::kMainNumber);
  const uint16_t thread_number = find_thread_number(thread);
  if (thread_number == 0) return make_named_thread(thread.id, thread.name);
  return thread.name.empty() ? identify_thread(thread_number) : make_named_thread(thread_number, thread.name);
}

}  // namespace whofreed::target
