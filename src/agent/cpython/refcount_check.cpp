#include "agent/cpython/refcount_check.h"

#include <algorithm>
#include <utility>

#include "agent/cpython/frame_references.h"
#include "agent/cpython/object_recovery.h"
#include "agent/cpython/premature_clear_check.h"
#include "agent/cpython/traverse_attribution.h"
#include "agent/heap/recovery.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::cpython::refcount_check {
namespace {

using protocol::PythonCheck;
using protocol::PythonEvent;

constexpr int kMaxReports = 8;

// The tp_traverse call that this thread's check is making.
struct ActiveTraversal {
  const VisitCountTable* visit_table = nullptr;  // reset if the traversal invalidates the table
  uintptr_t traverse_function = 0;
};
constinit thread_local ActiveTraversal active_traversal;

// An object on its module's own free list is deallocated, although its block is live.
bool is_on_free_list(Object object) {
  return get_object_reader().get_refcount(object) == 0 &&
         get_object_reader().has_flag(get_object_reader().get_type(object), kHaveGcFlag);
}

void count_visits(VisitCountTable& visit_table, Object referrer, int& report_count) {
  const uintptr_t traverse_function = traverse_attribution::find_traverse_function(referrer);
  active_traversal.traverse_function = traverse_function;
  Object deallocated_object = 0;
  traverse_object(referrer, [&](Object referent) {
    VisitCountTable::Entry* entry = visit_table.find(referent);
    if (entry == nullptr && !process.address_map.contains(referent)) {
      entry = visit_table.add_static_object(referent);
    } else if (entry == nullptr && (heap::recovery::is_freed_address(referent) ||
                                    (traverse_function != 0 && is_on_free_list(referent)))) {
      deallocated_object = referent;
    }
    // The collector ignores static objects, so an extension's spurious visit to one is harmless.
    if (entry != nullptr && (entry->is_tracked || traverse_function == 0)) ++entry->visit_count;
    return deallocated_object == 0;
  });
  if (deallocated_object == 0 || active_traversal.visit_table == nullptr || ++report_count > kMaxReports)
    return;
  supervisor_client::send_request({.check = PythonCheck::kVisitedDeallocated,
                                   .object = deallocated_object,
                                   .referrer = referrer,
                                   .culprit = traverse_function});
  if (heap::recovery::restore_block(deallocated_object) != 0) pin_refcount(deallocated_object);
}

// Some static objects are not reference counted: one whose count had underflowed would have been deallocated
// at 0. The table of interned strings has references that their counts omit.
bool has_unreliable_refcount(Object object) {
  constexpr uint64_t kUnicodeSubclassFlag = uint64_t{1} << 28;
  const uintptr_t type = get_object_reader().get_type(object);
  return get_object_reader().get_refcount(object) <= 0 || !get_object_reader().has_flag(type, kReadyFlag) ||
         get_object_reader().has_flag(type, kUnicodeSubclassFlag);
}

int64_t count_references(const VisitCountTable::Entry& entry) {
  return int64_t{entry.visit_count} + entry.local_count;
}

bool is_refcount_too_low(const VisitCountTable::Entry& entry) {
  return entry.visit_count != 0 && count_references(entry) > get_object_reader().get_refcount(entry.object) &&
         (entry.is_tracked || !has_unreliable_refcount(entry.object));
}

// Reports with the same nonzero `deduplication_key` count as repeats of one finding.
PythonCheck report_low_refcount(const VisitCountTable& visit_table, const VisitCountTable::Entry& entry,
                                uint64_t deduplication_key) {
  PythonEvent event{.check = PythonCheck::kRefcountTooLow,
                    .object = entry.object,
                    .visit_count = count_references(entry),
                    .refcount = get_object_reader().get_refcount(entry.object)};
  if (entry.is_tracked) traverse_attribution::attribute_excess_visits(visit_table, event);
  if (event.check == PythonCheck::kRefcountTooLow) event.deduplication_key = deduplication_key;
  supervisor_client::send_request(event);
  // Each referrer will eventually release the object, and the last ones would use it after deallocation.
  if (event.check == PythonCheck::kRefcountTooLow) pin_refcount(entry.object);
  return event.check;
}

bool compare_refcounts(const VisitCountTable& visit_table, int report_count) {
  if (std::ranges::none_of(visit_table.get_entries(), is_refcount_too_low)) return report_count == 0;
  // One bug usually damages all of these objects. List order makes the reported one the same in every run.
  const uint64_t deduplication_key = ~static_cast<uint64_t>(read_clock_ns());
  bool has_over_release = false;
  for (const Object object : visit_table.get_tracked_objects()) {
    const VisitCountTable::Entry& entry = *visit_table.find(object);
    if (!is_refcount_too_low(entry)) continue;
    if (++report_count <= kMaxReports) {
      if (report_low_refcount(visit_table, entry, deduplication_key) == PythonCheck::kRefcountTooLow)
        has_over_release = true;
    } else if (has_over_release) {
      pin_refcount(object);
    }
  }
  for (const VisitCountTable::Entry& entry : visit_table.get_entries()) {
    if (!entry.is_tracked && is_refcount_too_low(entry) && ++report_count <= kMaxReports)
      report_low_refcount(visit_table, entry, 0);
  }
  return false;
}

}  // namespace

void check_objects(std::span<const Object> tracked_objects, bool is_before_collection) {
  VisitCountTable visit_table(tracked_objects);
  int report_count = 0;
  active_traversal = {&visit_table};
  for (const Object& referrer : visit_table.get_tracked_objects()) {
    constexpr size_t kPrefetchDistance = 8;
    __builtin_prefetch(
        reinterpret_cast<void*>(arch::safe_load(reinterpret_cast<uintptr_t>(&referrer + kPrefetchDistance))));
    if (!traverse_attribution::visits_borrowed_references(referrer))
      count_visits(visit_table, referrer, report_count);
    if (active_traversal.visit_table == nullptr) return;
  }
  active_traversal = {};
  count_local_variables(visit_table);
  if (compare_refcounts(visit_table, report_count) && is_before_collection && process.settings.exact != 0)
    premature_clear_check::record_unreachable_objects(visit_table);
}

// A traversal may create and release temporaries, which are not in the table.
void on_dealloc(Object object) {
  if (active_traversal.visit_table == nullptr || active_traversal.visit_table->find(object) == nullptr)
    return;
  supervisor_client::send_request({.check = PythonCheck::kDeallocatedInTraverse,
                                   .object = object,
                                   .culprit = std::exchange(active_traversal, {}).traverse_function});
}

}  // namespace whofreed::agent::cpython::refcount_check
