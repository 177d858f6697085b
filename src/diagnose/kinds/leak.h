// Builds the finding for a leak, and the section on leaks in an out-of-memory finding.
#pragma once

#include <span>

#include "diagnose/leaks/leak.h"

namespace whofreed::diagnose {

Finding diagnose_leak(const LeakDescription& description);

// `leaks` is the result of the last scan before the process of `finding` ran out of memory.
void add_leak_section(Finding& finding, std::span<const LeakDescription> leaks);

}  // namespace whofreed::diagnose
