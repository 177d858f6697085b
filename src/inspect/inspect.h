// Analyzes a running process that whofreed did not start, or a core file.
#pragma once

#include <sys/types.h>

#include <string>

#include "config/settings.h"
#include "finding/finding.h"

namespace whofreed::inspect {

// Both throw if the process does not exist or the core file is unreadable.
Report inspect_process(pid_t pid, const config::Settings& settings);
Report inspect_core(const std::string& path, const config::Settings& settings);

}  // namespace whofreed::inspect
