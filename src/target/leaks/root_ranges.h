// Selects the memory outside the agent's heap in which a program can keep a pointer.
#pragma once

#include <span>
#include <vector>

#include "os/descriptor.h"
#include "target/process.h"
#include "target/thread_sample.h"

namespace whofreed::target {

// Returns the data of every module, every anonymous mapping, which includes the heaps of garbage collectors
// and other allocators, and the stacks. The unused part of the stack of each of `threads` is omitted.
std::vector<protocol::Range> find_root_ranges(Process& process, std::span<const ThreadSample> threads);

// Reads /proc/PID/pagemap. Runtimes reserve gigabytes that they never touch, and reading those would map
// them.
class PageMap {
 public:
  explicit PageMap(pid_t pid);

  // Returns the parts of `range` that are resident or swapped out, or all of it if that is unknown.
  [[nodiscard]] std::vector<protocol::Range> find_populated_ranges(protocol::Range range) const;

 private:
  Descriptor file_;
};

}  // namespace whofreed::target
