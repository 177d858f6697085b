// A stack before symbolization, with separate lists of native and managed frames, each innermost first.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "finding/finding.h"
#include "protocol/stack_records.h"
#include "runtimes/jit_code.h"

namespace whofreed::target {

struct RawNativeFrame {
  std::string path;  // empty for JIT code
  std::string build_id;
  uint64_t offset = 0;
  bool in_eval_loop = false;
  bool after_gap = false;
  std::optional<runtimes::JitLocation> jit_location;
  std::optional<std::vector<Frame>> jit_frames;  // the symbolized `jit_location`
  // `function` and `handle_type` are set only for a contract function.
  std::string function;
  std::string handle_type;
};

struct RawManagedFrame {
  std::string function;
  std::string file;
  int line = 0;
  int first_line = 0;
  bool is_qualified = false;  // `function` includes the class name
  bool has_started = true;    // false while the interpreter initializes the frame
  bool is_entry_frame = false;
  bool after_gap = false;
};

struct RawStack {
  // The function through which the thread entered the agent has no frame of its own. A recorded stack
  // identifies it by `intercepted_function`, and a live stack by `called_function_name`.
  protocol::InterceptedFunction intercepted_function = protocol::InterceptedFunction::kUnnamed;
  std::string called_function_name;
  std::vector<RawNativeFrame> native_frames;
  std::vector<RawManagedFrame> managed_frames;
  bool truncated = false;
  bool in_weak_callback = false;
};

}  // namespace whofreed::target
