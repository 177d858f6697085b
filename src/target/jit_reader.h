// Unwinds and symbolizes the generated code of one runtime in one process.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "finding/finding.h"
#include "runtimes/jit_code.h"

namespace whofreed::target {

class JitReader {
 public:
  JitReader() = default;
  JitReader(const JitReader&) = delete;
  JitReader& operator=(const JitReader&) = delete;
  virtual ~JitReader() = default;

  // Returns nullopt if the runtime did not generate the code at `pc`, or if the default JitCode describes it.
  [[nodiscard]] virtual std::optional<runtimes::JitCode> describe_code(uint64_t /*pc*/) const {
    return std::nullopt;
  }

  // Returns the frames at `location`, innermost first. Returns an empty vector for a runtime stub, and
  // nullopt if the runtime did not generate the code.
  virtual std::optional<std::vector<Frame>> symbolize_location(const runtimes::JitLocation& location) = 0;
};

}  // namespace whofreed::target
