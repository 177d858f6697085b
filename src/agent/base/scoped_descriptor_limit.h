// Temporarily raises the limit on open file descriptors.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include "agent/base/scoped_descriptor.h"

namespace whofreed::agent::inline base {

// Raises the soft RLIMIT_NOFILE to the hard limit for its lifetime if fewer than kRequiredDescriptorCount
// descriptors are available, so that a process at its limit can still send a request.
class ScopedDescriptorLimit {
 public:
  ScopedDescriptorLimit() {
    const ScopedDescriptor probe(arch::open_file("/", O_PATH | O_CLOEXEC));
    arch::invoke_system_call(SYS_getrlimit, RLIMIT_NOFILE, &original_limit_);
    is_raised_ = probe.get() < 0 ||
                 static_cast<rlim_t>(probe.get()) + kRequiredDescriptorCount > original_limit_.rlim_cur;
    const rlimit raised_limit{original_limit_.rlim_max, original_limit_.rlim_max};
    if (is_raised_) arch::invoke_system_call(SYS_setrlimit, RLIMIT_NOFILE, &raised_limit);
  }
  ~ScopedDescriptorLimit() {
    if (is_raised_) arch::invoke_system_call(SYS_setrlimit, RLIMIT_NOFILE, &original_limit_);
  }
  ScopedDescriptorLimit(const ScopedDescriptorLimit&) = delete;
  ScopedDescriptorLimit& operator=(const ScopedDescriptorLimit&) = delete;

 private:
  static constexpr rlim_t kRequiredDescriptorCount = 16;
  rlimit original_limit_{};
  bool is_raised_ = false;
};

}  // namespace whofreed::agent::inline base
