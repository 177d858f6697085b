#include "agent/heap/page_release.h"

#include <atomic>
#include <cerrno>

namespace whofreed::agent::heap::page_release {
namespace {

struct ReleaseState {
  Functions functions;
  std::atomic<bool> is_forbidden = false;
};
constinit ReleaseState release_state;

void* get_start_pointer(arch::Range range) { return reinterpret_cast<void*>(range.start); }

template <class Function, class... Arguments>
auto call_preserving_errno(Function function, Arguments... arguments) {
  const int saved_errno = errno;
  const auto result = function(arguments...);
  errno = saved_errno;
  return result;
}

}  // namespace

void set_functions(const Functions& functions) { release_state.functions = functions; }

void unmap_range(arch::Range range) {
  if (range.size != 0)
    call_preserving_errno(release_state.functions.unmap, get_start_pointer(range), range.size);
}

void discard_range(arch::Range range) {
  call_preserving_errno(release_state.functions.advise, get_start_pointer(range), range.size, MADV_DONTNEED);
}

bool move_range(arch::Range source, arch::Range destination) {
  return call_preserving_errno(release_state.functions.remap, get_start_pointer(source), source.size,
                               destination.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                               get_start_pointer(destination)) == get_start_pointer(destination);
}

void forbid_release() { release_state.is_forbidden = true; }
bool is_release_allowed() { return !release_state.is_forbidden.load(std::memory_order_relaxed); }

}  // namespace whofreed::agent::heap::page_release
