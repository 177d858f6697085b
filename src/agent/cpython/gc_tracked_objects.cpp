#include "agent/cpython/gc_tracked_objects.h"

#include <algorithm>

namespace whofreed::agent::cpython {
namespace {

struct GenerationLists {
  // A PyGC_Head precedes each tracked object, and starts with the next and previous pointers of a circular
  // list. Each generation has a list head of the same type, followed by two counters and alignment padding.
  size_t header_bytes = 0;
  uintptr_t youngest_list_head = 0;
  size_t generation_bytes = 0;
};
constinit GenerationLists lists;

constexpr uintptr_t kFlagBits = 3;

uintptr_t get_next_header(uintptr_t header) { return arch::safe_load(header) & ~kFlagBits; }

bool is_linked(uintptr_t header) {
  return get_next_header(header) != 0 &&
         (arch::safe_load(get_next_header(header) + kWordSize) & ~kFlagBits) == header;
}

}  // namespace

bool TrackedObjects::find_generation_lists() {
  // A new object is the last node of the youngest generation.
  const StrongRef newest_object(api::make_list(0));
  for (const size_t header_words : {2, 3, 4}) {
    lists.header_bytes = header_words * kWordSize;
    if (!is_linked(newest_object.get() - lists.header_bytes)) continue;
    lists.youngest_list_head = get_next_header(newest_object.get() - lists.header_bytes);
    for (const size_t counter_bytes : {kWordSize, 2 * kWordSize}) {
      lists.generation_bytes = lists.header_bytes + counter_bytes;
      if (is_linked(lists.youngest_list_head + lists.generation_bytes) &&
          is_linked(lists.youngest_list_head + (2 * lists.generation_bytes)))
        return true;
    }
  }
  return false;
}

TrackedObjects::TrackedObjects(Generations generation_count) {
  for (size_t i = 0; i < generation_count; ++i) {
    const uintptr_t list_head = lists.youngest_list_head + (i * lists.generation_bytes);
    if (!is_linked(list_head)) continue;
    // is_linked validates each link in both directions, so the loop ends even if a write after free has
    // corrupted the list.
    for (uintptr_t header = get_next_header(list_head); header != list_head && is_linked(header);
         header = get_next_header(header)) {
      if (get_object_reader().get_refcount(header + lists.header_bytes) > 0)
        add_object(header + lists.header_bytes);
    }
  }
}

void TrackedObjects::remove_objects_if(bool (*predicate)(Object object)) {
  object_count_ -= std::ranges::remove_if(storage_.get_elements().first(object_count_), predicate).size();
}

void TrackedObjects::add_object(Object object) {
  if (object_count_ < storage_.get_elements().size() || storage_.double_size())
    storage_.get_elements()[object_count_++] = object;
}

}  // namespace whofreed::agent::cpython
