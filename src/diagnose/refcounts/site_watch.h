// Adds to a finding the --watch value for its allocation site, and the reference-count data that an active
// watch has recorded.
#pragma once

#include "diagnose/error_info.h"
#include "target/process.h"

namespace whofreed::diagnose {

void add_watch_data(target::Process& process, const ErrorInfo& error_info, Finding& finding);

}  // namespace whofreed::diagnose
