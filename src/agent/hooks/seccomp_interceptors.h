// Records each seccomp filter that the program installs, through prctl or through the seccomp system call.
#pragma once

#include <cstddef>
#include <optional>

#include "agent/hooks/kernel_arguments.h"

namespace whofreed::agent::hooks {

// Construct it before the system call `number`, which is SYS_prctl or SYS_seccomp.
class FilterInstallation {
 public:
  FilterInstallation(long number, const CallArguments& arguments);

  // Returns `result`, which is that of the system call.
  [[nodiscard]] long finish_installation(long result) const;

 private:
  void add_filter(unsigned operation, unsigned flags, uintptr_t program);

  std::optional<size_t> filter_index_;
  bool returns_descriptor_ = false;
};

// Returns whether the agent could run in a new program that inherits the calling thread's filters, which that
// agent does not know.
bool can_agent_inherit_filters();

}  // namespace whofreed::agent::hooks
