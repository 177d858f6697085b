// Finds the calls that created and protected the mapping in which an access faulted.
#pragma once

#include "diagnose/error_description.h"
#include "target/process.h"

namespace whofreed::diagnose {

// Sets `error.allocation_event` and `error.protection_event` for `address`, as far as they were recorded.
void add_mapping_origin(target::Process& process, uint64_t address, ErrorDescription& error);

}  // namespace whofreed::diagnose
