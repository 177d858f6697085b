// Resolves addresses to .NET methods with the runtime's data access library (DAC).
//
// The library is distributed with each runtime and depends on its private layouts. It runs in a child
// process, because it does not validate the target memory that it reads.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "os/descriptor.h"
#include "target/memory.h"
#include "target/unwinder.h"

namespace whofreed::target {

struct ClrMethod {
  std::string name;  // `Shop.Order.Total(Int32)`
  std::string assembly;
  uint32_t token = 0;
  std::optional<uint32_t> il_offset;
};

class ClrAccess {
 public:
  ClrAccess(const Memory& memory, const Module& runtime_module);
  ~ClrAccess();
  ClrAccess(const ClrAccess&) = delete;
  ClrAccess& operator=(const ClrAccess&) = delete;

  std::optional<ClrMethod> find_method(uint64_t pc);

 private:
  pid_t child_pid_ = -1;
  Descriptor socket_;
};

}  // namespace whofreed::target
