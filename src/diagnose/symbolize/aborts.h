// Determines why a process aborted, from its stack and the records of its runtimes.
#pragma once

#include "diagnose/error_description.h"
#include "target/process.h"

namespace whofreed::diagnose {

// `abort_event` and `registers` must belong to the same thread.
AbortInfo classify_abort(target::Process& process, const Event& abort_event,
                         const arch::Registers& registers);

}  // namespace whofreed::diagnose
