// Reverts poisoning and page protection, so that execution can resume after a use-after-free.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

namespace whofreed::agent::heap::recovery {

// Returns whether `address` is in a freed block.
bool is_freed_address(uintptr_t address);
// Returns whether `address` is in a freed block whose pages are writable.
bool is_freed_and_accessible(uintptr_t address);

// Restores the original contents of the freed block that contains `address`. Returns the number of bytes from
// `address` to the end of the block, or 0 if there is no such block. Terminates the process if the contents
// are lost, before the program can store other data in their place.
size_t restore_block(uintptr_t address);

// Removes the tag of `word` from all pointers in the interrupted thread's registers and near the top of its
// stack. Otherwise a tagged end pointer would never compare equal to its untagged iterator.
void strip_tag_from_context(ucontext_t& context, uint64_t word);

}  // namespace whofreed::agent::heap::recovery
