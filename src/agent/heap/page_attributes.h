// Keeps what the program has done to a block's pages, such as an madvise flag, a protection, a lock or a file
// mapping, from passing to a later block.
#pragma once

#include "arch/range.h"

namespace whofreed::agent::heap::page_attributes {

enum class Effect : uint8_t {
  kFlagsOnly,
  kAccess,  // the pages may become inaccessible, or lose their contents, here or in a child
};

// Call before the program changes the pages of `range`. Sets `page_changes` in the live blocks there.
void mark_blocks(arch::Range range, Effect effect = Effect::kAccess);
// As above, for madvise.
void mark_advised_blocks(arch::Range range, int advice);

// Replaces the whole pages in `range` with ordinary ones that have the same contents.
void reset_pages(arch::Range range);

}  // namespace whofreed::agent::heap::page_attributes
