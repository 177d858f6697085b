// Maps, unmaps and protects the agent's anonymous pages with raw system calls.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline base {

using arch::kHugePageSize;
using arch::kPageSize;

// madvise constants that older kernel headers do not define.
inline constexpr int kMadvGuardInstall = 102;
inline constexpr int kMadvGuardRemove = 103;

// `alignment` must be a power of two.
constexpr uintptr_t round_up(uintptr_t value, size_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

// Returns false, and leaves existing mappings intact, if the range overlaps a mapping.
inline bool map_fixed(uintptr_t start, size_t bytes) {
  const long result = arch::invoke_system_call(SYS_mmap, start, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  const auto address = static_cast<uintptr_t>(result);
  if (result > 0 && address != start) arch::invoke_system_call(SYS_munmap, address, bytes);
  return address == start;
}

// Returns the address of a new mapping, or 0.
inline uintptr_t map_anonymous(size_t bytes) {
  const long result = arch::invoke_system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return result > 0 ? result : 0;
}

inline void unmap_pages(uintptr_t start, size_t bytes) { arch::invoke_system_call(SYS_munmap, start, bytes); }

inline long advise_pages(uintptr_t start, size_t bytes, int advice) {
  return arch::invoke_system_call(SYS_madvise, start, bytes, advice);
}

inline bool set_accessible(uintptr_t start, size_t bytes, bool is_accessible) {
  return arch::invoke_system_call(SYS_mprotect, start, bytes,
                                  is_accessible ? PROT_READ | PROT_WRITE : PROT_NONE) == 0;
}

}  // namespace whofreed::agent::inline base
