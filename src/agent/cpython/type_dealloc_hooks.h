// Replaces tp_dealloc of several built-in types, to detect the deallocation of a static object and, with
// --exact, to bypass their free lists.
#pragma once

namespace whofreed::agent::cpython {

// Requires the GIL.
void install_type_dealloc_hooks();

// Returns whether deallocated objects are kept off the built-in types' free lists.
bool bypasses_free_lists();

}  // namespace whofreed::agent::cpython
