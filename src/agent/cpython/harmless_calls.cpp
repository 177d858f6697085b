#include "agent/cpython/harmless_calls.h"

#include <algorithm>
#include <array>

#include "agent/cpython/lifecycle.h"

namespace whofreed::agent::cpython {
namespace {

// A free-threaded object's `ob_ref_local` precedes `ob_ref_shared` and `ob_type`.
bool is_immortal(Object object) {
  const Layout& layout = *interpreter.layout;
  const uintptr_t refcount_address =
      layout.free_threaded ? object + layout.object.type - kWordSize - sizeof(int32_t) : object;
  return layout.minor_version >= 12 && arch::safe_load<int32_t>(refcount_address) < 0;
}

// From 3.12 pymalloc's state belongs to the interpreter, and is found through the thread state.
bool does_allocator_outlive_interpreter() { return interpreter.layout->minor_version < 12; }

// The deallocators of other types use the thread state, a free list or the collector's state.
bool can_deallocate_after_shutdown(Object object) {
  constexpr std::array kLeafTypes{"PyBytes_Type",   "PyByteArray_Type",  "PyLong_Type",   "PyUnicode_Type",
                                  "PyComplex_Type", "PyBaseObject_Type", "PyCapsule_Type"};
  return does_allocator_outlive_interpreter() &&
         std::ranges::contains(kLeafTypes, get_object_reader().get_type(object), find_export);
}

}  // namespace

bool is_harmless_without_gil(ApiEffect effect, Object first_argument) {
  if (effect == ApiEffect::kFree) return first_argument == 0;
  return (effect == ApiEffect::kIncref || effect == ApiEffect::kDecref) &&
         (first_argument == 0 || is_immortal(first_argument));
}

bool is_harmless_after_shutdown(ApiEffect effect, Object first_argument) {
  if (is_harmless_without_gil(effect, first_argument)) return true;
  switch (effect) {
    case ApiEffect::kIncref:
      return !interpreter.layout->free_threaded;
    case ApiEffect::kDecref:
      return !interpreter.layout->free_threaded && (get_object_reader().get_refcount(first_argument) > 1 ||
                                                    can_deallocate_after_shutdown(first_argument));
    case ApiEffect::kDealloc:
      return can_deallocate_after_shutdown(first_argument);
    case ApiEffect::kAllocate:
    case ApiEffect::kFree:
      return does_allocator_outlive_interpreter();
    case ApiEffect::kEnsureGil:
      // From 3.15 it blocks forever, as documented, which matters only if the thread must end the process.
      return interpreter.layout->minor_version >= 15 && was_finalized_by_other_thread();
    default:
      return false;
  }
}

}  // namespace whofreed::agent::cpython
