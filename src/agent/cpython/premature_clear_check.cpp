#include "agent/cpython/premature_clear_check.h"

#include <array>
#include <utility>

#include "agent/cpython/traverse_attribution.h"
#include "agent/heap/heap.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::cpython::premature_clear_check {
namespace {

struct UnreachableObject {
  Object object;
  uintptr_t type;
  uint64_t allocation_site;
  uintptr_t referrer_traverse;  // an extension's tp_traverse that visited `object`, or 0
};

struct UnreachableSet {
  std::array<UnreachableObject, 512> objects{};
  size_t count = 0;
};
constinit UnreachableSet unreachable;

// Marks every object that is reachable from the entries that satisfy `is_root`.
template <class IsRoot>
void mark_reachable(const VisitCountTable& visit_table, std::span<Object> stack, IsRoot is_root) {
  size_t stack_size = 0;
  const auto mark_object = [&](Object object) {
    VisitCountTable::Entry* entry = visit_table.find(object);
    if (entry != nullptr && entry->is_tracked && !std::exchange(entry->is_marked, true))
      stack[stack_size++] = object;
    return true;
  };
  for (const Object object : visit_table.get_tracked_objects()) {
    if (is_root(*visit_table.find(object))) mark_object(object);
    while (stack_size > 0) traverse_object(stack[--stack_size], mark_object);
  }
}

bool has_attributes(Object object) {
  const Object* dictionary = api::get_instance_dict_pointer(object);
  return dictionary != nullptr && *dictionary != 0 && api::get_dict_size(*dictionary) > 0;
}

}  // namespace

void record_unreachable_objects(const VisitCountTable& visit_table) {
  const ScopedMmapArray<Object> stack(visit_table.get_tracked_objects().size());
  if (stack.get_elements().empty()) return;
  // A finalizer may legitimately resurrect any object that it can reach, which the collector then does not
  // clear.
  mark_reachable(visit_table, stack.get_elements(), [](const VisitCountTable::Entry& entry) {
    const uintptr_t type = get_object_reader().get_type(entry.object);
    return get_object_reader().get_refcount(entry.object) > entry.visit_count ||
           get_object_reader().get_type_field(type, TypeField::kFinalizer) != 0 ||
           get_object_reader().get_type_field(type, TypeField::kLegacyFinalizer) != 0;
  });
  unreachable.count = 0;
  const auto is_unreachable = [&](Object object) { return !visit_table.find(object)->is_marked; };
  for (const Object object : visit_table.get_tracked_objects()) {
    const uintptr_t type = get_object_reader().get_type(object);
    const protocol::AllocationMetadata* metadata = heap::find_live_block(object).metadata;
    if (unreachable.count < unreachable.objects.size() && is_unreachable(object) && metadata != nullptr &&
        get_object_reader().has_flag(type, kHeapTypeFlag) && has_attributes(object)) {
      unreachable.objects[unreachable.count++] = {object, type, metadata->allocation_site.get_stack_key(), 0};
    }
  }
  for (const Object object : visit_table.get_tracked_objects()) {
    const uintptr_t traverse_function =
        is_unreachable(object) ? traverse_attribution::find_traverse_function(object) : 0;
    if (traverse_function == 0 || process.state_header->python.module_range.contains(traverse_function))
      continue;
    traverse_object(object, [&](Object referent) {
      for (UnreachableObject& candidate : std::span(unreachable.objects.data(), unreachable.count))
        candidate.referrer_traverse =
            candidate.object == referent ? traverse_function : candidate.referrer_traverse;
      return true;
    });
  }
}

void check_survivors() {
  for (const UnreachableObject& candidate :
       std::span(unreachable.objects.data(), std::exchange(unreachable.count, 0))) {
    const protocol::AllocationMetadata* metadata = heap::find_live_block(candidate.object).metadata;
    if (metadata == nullptr || metadata->allocation_site.get_stack_key() != candidate.allocation_site ||
        get_object_reader().get_refcount(candidate.object) <= 0 ||
        get_object_reader().get_type(candidate.object) != candidate.type ||
        has_attributes(candidate.object)) {
      continue;
    }
    // If no extension visited the object, it resurrected itself, and its own tp_traverse hid the reason.
    const uintptr_t faulty_traverse = candidate.referrer_traverse != 0
                                          ? candidate.referrer_traverse
                                          : traverse_attribution::find_traverse_function(candidate.object);
    if (faulty_traverse == 0 || process.state_header->python.module_range.contains(faulty_traverse)) continue;
    supervisor_client::send_request({.check = protocol::PythonCheck::kPrematureClear,
                                     .object = candidate.object,
                                     .culprit = faulty_traverse});
  }
}

}  // namespace whofreed::agent::cpython::premature_clear_check
