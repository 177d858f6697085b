// The per-thread state of stack capture.
#pragma once

#include <array>

#include "agent/stacks/stack_trace_cache.h"
#include "agent/stacks/unwind_rule_cache.h"
#include "agent/thread/per_thread.h"
#include "protocol/stack_records.h"

namespace whofreed::agent::stacks {

struct CaptureState {
  // The other fields are in use. Capture can be reentered: the interpreter's TLS access may allocate, and a
  // signal handler may call mmap.
  bool is_capturing;
  std::array<protocol::DepotId, protocol::kMaxRecordedFrames> frame_ids;
  UnwindRuleCache unwind_rule_cache;
  StackTraceCache stack_trace_cache;

  void on_thread_exit() { is_capturing = false; }
};

extern constinit PerThread<CaptureState> capture_states;

}  // namespace whofreed::agent::stacks
