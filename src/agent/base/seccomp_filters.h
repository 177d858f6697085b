// Copies of the seccomp filters that the program has installed. Each of the agent's own system calls is
// evaluated against them first, and fails with ENOSYS instead of being made if a filter would not return.
#pragma once

#include <linux/filter.h>

#include <array>
#include <cstdint>
#include <span>

namespace whofreed::agent::inline base::seccomp {

// In order of increasing severity.
enum class Verdict : uint8_t {
  kAllow,
  kError,  // the call fails with an error number
  kFatal,  // the call raises SIGSYS, or goes to a tracer or a listener
};

struct SystemCall {
  long number;
  std::array<long, 6> arguments{};
};

// Returns the most severe verdict of the calling thread's filters.
Verdict evaluate_call(const SystemCall& call);

// Copies `program`, which is in untrusted memory, and applies it to the calling thread or to all threads.
// Call it before the kernel installs the filter. Returns its index.
size_t add_filter(std::span<const sock_filter> program, bool applies_to_all_threads);
size_t add_strict_mode_filter();
// A new filter is active. Deactivate it if the kernel rejects it.
void set_filter_active(size_t filter_index, bool is_active);

// A vfork child's filters are recorded in its parent's memory. Create this just before the child's exec or
// exit, to deactivate them. The destructor runs only if the exec fails.
class ScopedVforkFilterRemoval {
 public:
  ScopedVforkFilterRemoval();
  ~ScopedVforkFilterRemoval();
  ScopedVforkFilterRemoval(const ScopedVforkFilterRemoval&) = delete;
  ScopedVforkFilterRemoval& operator=(const ScopedVforkFilterRemoval&) = delete;

 private:
  uint64_t removed_mask_;
};

// Bit N % 64 is set if filter N may apply to the thread. A thread of unknown origin has every bit set.
uint64_t get_thread_filter_mask();
void set_thread_filter_mask(uint64_t filter_mask);

}  // namespace whofreed::agent::inline base::seccomp
