// Decides whether there is evidence that an earlier finding caused a crash.
#pragma once

#include <vector>

#include "diagnose/error_info.h"
#include "finding/finding.h"

namespace whofreed::diagnose {

// A freed block that the program went on to use, with its contents when it was reported.
struct StaleBlock {
  protocol::Range range{};
  std::vector<uint64_t> words;

  static StaleBlock read_from(const target::HeapReader& heap, const target::Block& block);
  // Returns whether the invalid pointer of `crash` is one of `words`.
  [[nodiscard]] bool contains_invalid_pointer(const CrashError& crash) const;
};

// Returns whether `event` is inside the call or statement in which the use of `earlier` occurred.
bool is_in_reported_call(const Finding& earlier, const Event& event);

// Returns whether `earlier` invalidated the interpreter's own state, and `crash_event` failed on such state.
bool is_interpreter_failure_after(const Finding& earlier, const Event& crash_event, const CrashError& crash);

}  // namespace whofreed::diagnose
