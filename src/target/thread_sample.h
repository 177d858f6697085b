// The state of one thread at one instant, from /proc, ptrace, the agent or a core file.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "arch/registers.h"

namespace whofreed::target {

struct SystemCall {
  long number = 0;
  std::array<uint64_t, 6> arguments{};

  static SystemCall from_registers(long number, const arch::Registers& registers) {
    SystemCall call{number};
    for (size_t i = 0; i < call.arguments.size(); ++i)
      call.arguments.at(i) = registers.values.at(arch::kSystemCallArgumentRegisters.at(i));
    return call;
  }

  bool operator==(const SystemCall&) const = default;
};

struct ThreadSample {
  pid_t id = 0;
  std::string name;
  arch::Registers registers;
  bool has_all_registers = false;         // if false, at most sp and pc are valid
  uint64_t thread_pointer = 0;            // see arch::get_pthread_address
  std::optional<SystemCall> system_call;  // the call in which the thread is blocked
  char state = 'S';                       // the state letter of /proc/PID/stat
  uint64_t context_switch_count = 0;
  uint64_t caught_signal_mask = 0;  // bit N - 1 is set if the process has a handler for signal N
  pid_t namespace_id = 0;           // 0 if unknown; see get_namespace_id

  bool is_unchanged = false;  // not scheduled since the previous sample

  // Returns the result of gettid() in the thread, which differs from `id` in a nested PID namespace.
  [[nodiscard]] pid_t get_namespace_id() const { return namespace_id != 0 ? namespace_id : id; }
  [[nodiscard]] bool has_stack_pointer() const { return registers.get_sp() != 0; }
};

}  // namespace whofreed::target
