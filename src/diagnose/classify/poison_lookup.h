// Maps a tagged pointer or a fill pattern back to the block that it was read from.
#pragma once

#include "diagnose/error_info.h"

namespace whofreed::diagnose {

// Returns a UseAfterFreeError for a tagged pointer, an UninitializedPointerError for a fill pattern, and
// otherwise nullopt. `access` is the dereference of `word`, if any. `registers` break ties between blocks
// with the same tag.
std::optional<ErrorInfo> look_up_poisoned_word(const target::HeapReader& heap, uint64_t word,
                                               const arch::Registers& registers,
                                               const std::optional<arch::MemoryAccess>& access);

}  // namespace whofreed::diagnose
