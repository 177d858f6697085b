#include "agent/cpython/weakref_callback.h"

#include <algorithm>

#include "agent/cpython/api.h"

namespace whofreed::agent::cpython {

// The interpreter function that calls weak reference callbacks is often inlined and has no symbol. A callback
// is recognized by its argument instead: a weak reference whose referent is None.
bool is_in_weakref_callback() {
  constexpr int kMaxSearchedFrames = 4;
  constexpr uint32_t kMaxArguments = 4;
  const uintptr_t weakref_type = api::weakref_type.get_address();
  const Object none_object = api::none.get_address();
  const Layout& layout = *interpreter.layout;
  LocalFrameWalker walker(
      kLocalMemory, layout,
      LocalFrameWalker::read_innermost_frame(kLocalMemory, layout, get_own_thread_state()));
  for (int i = 0; i < kMaxSearchedFrames && !walker.is_done(); ++i) {
    const RawFrame frame = walker.read_next_frame();
    const auto argument_count = arch::safe_load<uint32_t>(frame.code + layout.code.argument_count);
    for (uint32_t argument_index = 0;
         frame.is_entry_frame && argument_index < std::min(argument_count, kMaxArguments); ++argument_index) {
      const Object argument =
          arch::safe_load(frame.address + layout.frame.locals + (argument_index * kWordSize)) &
          ~kStackRefTagMask;
      if (argument == 0) continue;
      const uintptr_t type = get_object_reader().get_type(argument);
      const bool is_weakref =
          type == weakref_type || get_object_reader().get_type_field(type, TypeField::kBase) == weakref_type;
      if (is_weakref && arch::safe_load(argument + layout.object.weakref_target) == none_object) return true;
    }
  }
  return false;
}

}  // namespace whofreed::agent::cpython
