// Classifies a signal, using the faulting instruction and the heap metadata.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

std::vector<arch::MemoryAccess> decode_faulting_instruction(const target::HeapReader& heap,
                                                            const protocol::Signal& signal);

// Returns nullopt unless a guard page, a pointer tag or a fill pattern caused the fault.
std::optional<ErrorInfo> classify_fault(const target::HeapReader& heap, const protocol::Signal& signal);

// Returns a UseAfterFreeError for an access to an unmapped range, and otherwise a CrashError.
ErrorInfo classify_fatal_signal(const target::HeapReader& heap, const protocol::Signal& signal);

}  // namespace whofreed::diagnose
