// Identifies the threads of a process, using the agent's thread records where they exist.
#pragma once

#include <map>
#include <optional>

#include "finding/thread.h"
#include "target/process.h"
#include "target/thread_sample.h"

namespace whofreed::target {

class ThreadTable {
 public:
  explicit ThreadTable(const Process& process) : process_(process) {}

  // Returns the agent's record for `thread`, or a zeroed record if there is none.
  protocol::ThreadRecord find_record(const ThreadSample& thread);
  // `thread_number` is the agent's number, as in a CallSiteInfo or a Message. The thread may have exited.
  [[nodiscard]] Thread identify_thread(uint16_t thread_number) const;
  Thread identify_thread(const ThreadSample& thread);

 private:
  [[nodiscard]] uint64_t get_record_address(uint16_t thread_number) const;
  [[nodiscard]] protocol::ThreadRecord read_record(uint16_t thread_number) const;
  uint16_t find_thread_number(const ThreadSample& thread);
  [[nodiscard]] Thread make_named_thread(int number, std::string name) const;

  const Process& process_;
  std::optional<std::map<pid_t, uint16_t>> numbers_by_thread_id_;
};

}  // namespace whofreed::target
