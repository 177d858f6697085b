// Intercepts the calls that lock pages or give them a protection key, so that the heap resets such pages.
#include <sys/mman.h>

#include "agent/base/real.h"
#include "agent/heap/page_attributes.h"

namespace whofreed::agent::hooks {
namespace {

using heap::page_attributes::Effect;

constinit NextFunction<decltype(::mlock)> next_mlock{"mlock"};
constinit NextFunction<decltype(::mlock2)> next_mlock2{"mlock2"};
constinit NextFunction<decltype(::pkey_mprotect)> next_pkey_mprotect{"pkey_mprotect"};

void mark_changed_blocks(const void* start, size_t size, Effect effect) {
  heap::page_attributes::mark_blocks({reinterpret_cast<uintptr_t>(start), size}, effect);
}

}  // namespace

WHOFREED_HOOK int mlock(const void* start, size_t size) noexcept {
  mark_changed_blocks(start, size, Effect::kFlagsOnly);
  return next_mlock(start, size);
}

WHOFREED_HOOK int mlock2(const void* start, size_t size, unsigned flags) noexcept {
  mark_changed_blocks(start, size, Effect::kFlagsOnly);
  return next_mlock2(start, size, flags);
}

WHOFREED_HOOK int pkey_mprotect(void* start, size_t size, int protection, int key) noexcept {
  mark_changed_blocks(start, size, Effect::kAccess);
  return next_pkey_mprotect(start, size, protection, key);
}

}  // namespace whofreed::agent::hooks
