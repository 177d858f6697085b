// Takes the pages away from an address that a block has used.
//
// A device may hold such pages, and a registration cache, as in UCX, libfabric or MPI, remembers their
// address. The cache learns of a release by intercepting libc's functions or through userfaultfd, so these
// calls go through libc. Call them with no lock held: an interceptor may allocate.
#pragma once

#include <sys/mman.h>

#include "arch/range.h"

namespace whofreed::agent::heap::page_release {

struct Functions {
  decltype(&::munmap) unmap = ::munmap;
  decltype(&::mremap) remap = ::mremap;
  decltype(&::madvise) advise = ::madvise;
};

// For an executable that defines these functions.
void set_functions(const Functions& functions);

void unmap_range(arch::Range range);
void discard_range(arch::Range range);
// Replaces `destination` atomically. Fails if the program has split the mapping of `source`.
bool move_range(arch::Range source, arch::Range destination);

// A registration cache that intercepts nothing uses mallopt to make glibc keep all pages. No page that a
// block has used is released or moved after forbid_release().
void forbid_release();
bool is_release_allowed();

}  // namespace whofreed::agent::heap::page_release
