// Relates a crash or a wait in a child process to a thread that did not survive the fork.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/causes/cause.h"
#include "diagnose/waits/wait.h"
#include "target/process.h"

namespace whofreed::diagnose {

class LostThreads {
 public:
  explicit LostThreads(target::Process& process);

  [[nodiscard]] bool empty() const { return lost_numbers_.empty(); }

  // `event` and `registers` are those of the failing thread.
  [[nodiscard]] std::optional<ForkCause> explain_error(const Event& event,
                                                       const arch::Registers& registers) const;
  // `event` is the stack of a thread that is blocked on `futex_address`.
  [[nodiscard]] std::optional<ForkCause> explain_wait(const Event& event, const Wait& wait,
                                                      uint64_t futex_address) const;

 private:
  [[nodiscard]] std::optional<uint16_t> find_lock_owner(uint64_t futex_address) const;
  [[nodiscard]] std::optional<uint16_t> find_by_pthread_address(uint64_t address) const;
  [[nodiscard]] std::optional<uint16_t> find_started_by(const Event& event,
                                                        const std::vector<uint16_t>& numbers) const;
  [[nodiscard]] ForkCause make_cause(uint16_t thread_number, bool is_proven) const;

  target::Process& process_;
  std::vector<protocol::ThreadHistory> histories_;  // indexed by thread number
  std::vector<uint16_t> lost_numbers_;
  std::vector<uint16_t> child_numbers_;  // of the threads that were started after the fork
};

}  // namespace whofreed::diagnose
