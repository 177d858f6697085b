// Owns a file descriptor, and closes it with a raw system call.
#pragma once

#include "arch/system_call.h"

namespace whofreed::agent::inline base {

// A negative value, such as the result of a failed system call, is not closed.
class ScopedDescriptor {
 public:
  explicit ScopedDescriptor(long descriptor) : descriptor_(static_cast<int>(descriptor)) {}
  ~ScopedDescriptor() {
    if (descriptor_ >= 0) arch::invoke_system_call(SYS_close, descriptor_);
  }
  ScopedDescriptor(const ScopedDescriptor&) = delete;
  ScopedDescriptor& operator=(const ScopedDescriptor&) = delete;
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace whofreed::agent::inline base
