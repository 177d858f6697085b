// Builds the parts of the report that are the same for a live process and a core file.
#pragma once

#include "diagnose/process_snapshot.h"
#include "finding/finding.h"

namespace whofreed::inspect {

// Returns a report with the threads, the interpreter state and the coverage gaps, but no findings.
Report make_snapshot_report(target::Process& process, diagnose::ProcessSnapshot& snapshot);

}  // namespace whofreed::inspect
