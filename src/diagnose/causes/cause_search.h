// Searches a process for the fork or the library conflict behind an error or a hang.
#pragma once

#include <functional>
#include <span>

#include "diagnose/causes/cause.h"
#include "diagnose/error_description.h"
#include "diagnose/waits/wait.h"
#include "target/process.h"

namespace whofreed::diagnose {

// `kind` is that of the error's finding, and `registers` are those of its use event.
Cause find_error_cause(target::Process& process, const ErrorDescription& error, Kind kind,
                       const arch::Registers& registers);

struct SampledWaits {
  std::span<const target::ThreadSample> threads;
  std::span<const Wait> waits;                    // one for each of `threads`
  std::function<const Event&(size_t)> get_event;  // returns the stack of the thread with that index
};

// Explains the wait of the first of `thread_indices` that has a cause. Unless `is_deadlock`, a conflict is
// proven only if every thread of the process waits for another.
Cause find_wait_cause(target::Process& process, const SampledWaits& sample,
                      std::span<const size_t> thread_indices, bool is_deadlock);

}  // namespace whofreed::diagnose
