// Finds the live block that an access or a damaged canary shows to have been overflowed or underflowed.
#pragma once

#include <optional>

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// `access` has faulted at `fault_address`, in the pages of a guarded or large block.
std::optional<ErrorInfo> classify_overflowing_access(const target::HeapReader& heap, uint64_t fault_address,
                                                     const arch::MemoryAccess& access);

// Examines the canaries of `block`, which may be freed. The overflowed block may be an earlier one, if the
// write ran through `block`.
std::optional<ErrorInfo> classify_damaged_canaries(const target::HeapReader& heap,
                                                   const target::Block& block);

}  // namespace whofreed::diagnose
